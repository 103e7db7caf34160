"""Arrivals: newcomers at a rate, after gaps, or at recorded times."""

from evsim.compiled import layout
from evsim.compiled.core.calls import run_hook, ticks_in
from evsim.compiled.core.distributions import draw_word, exponential
from evsim.compiled.core.memory import ask_host, bisect_right
from evsim.compiled.core.primitives import bits_of, float_of, poke
from evsim.compiled.core.streams import new_key
from evsim.compiled.core.world import admit
from evsim.compiled.layout import NEVER, NULL, UNSET, Arrivals, Kernel
from evsim.engine.randomness.keys import label_of
from evsim.engine.time.ticks import HORIZON, LAST_TIME, TICKS_AS_FLOAT

FIELDS = label_of("fields")


def arrive(k: Kernel, run: Arrivals) -> int:
    """Gives the tick of the next, or NEVER."""
    run.last = k.now - k.lag
    run.place += 1
    key = new_key(k, FIELDS) if run.has_fields else 0
    agent = admit(k, run.family, 0.0, 0.0, new_key(k, k.families[run.family].label))
    stream = k.stream
    drawn = k.drawn
    k.stream = key
    k.drawn = i = 0
    while i < run.fields.size:
        field = run.fields[i]
        word = draw_word(k, field.distribution) if field.distribution else field.word
        poke(agent, field.offset, word)
        i += 1
    k.stream = stream
    k.drawn = drawn
    if run.rates.size:
        return when_expected(run, run.last, exponential(k, 1.0))
    if run.gap:
        return later(run.last, draw_gap(k, run))
    if run.fixed_gap != UNSET:
        return later(run.last, run.fixed_gap)
    return run.ticks[run.place] if run.place < run.ticks.size else NEVER


def later(tick: int, ticks: int) -> int:
    return tick + ticks if ticks <= HORIZON - tick else NEVER


def draw_gap(k: Kernel, run: Arrivals) -> int:
    gap = run_hook(k, run.gap, NULL, NULL, 0.0)
    if k.fault or not gap >= 0:
        ask_host(k, layout.BLAME_TIMER, k.firing, bits_of(gap), 0)
        k.fault = 0
        return NEVER
    return ticks_in(gap, int(gap > 0)) if gap <= LAST_TIME else NEVER


def when_expected(run: Arrivals, tick: int, amount: float) -> int:
    """The tick at which the integral of the rate from `tick` reaches `amount`."""
    began = tick
    while tick != NEVER:
        within = tick % run.period if run.period else tick
        following = bisect_right(run.ticks, within)
        rate = float_of(run.rates[following - 1])
        if following < run.ticks.size:
            length = run.ticks[following] - within
        else:
            length = run.period - within if run.period else NEVER
        expected = rate * (length / TICKS_AS_FLOAT)
        if amount < expected:
            span = amount / rate
            return later(tick, min(ticks_in(span, 0), length - 1)) if span <= LAST_TIME else NEVER
        amount -= expected
        tick = later(tick, length)
        if run.period and tick != NEVER and tick - began > run.period:
            if amount * run.period >= run.per_period * HORIZON:
                break
            began = tick = later(tick, int(amount // run.per_period) * run.period)
            amount = amount % run.per_period
    return NEVER
