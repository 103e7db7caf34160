"""The ladder of engines, the schedules beside it, and the assumptions between its rungs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from evsim.engine.randomness.shared_generators import SharedGenerators
from evsim.engine.settings import (
    EFFECTS,
    ENGINES,
    Schedule,
    check_settings,
    family_names,
    read_schedule,
    schedule_text,
)
from evsim.engine.time.length import check_length
from evsim.engine.time.ticks import to_ticks
from evsim.model import checks
from evsim.model.errors import ModelError, brief
from evsim.model.model import Model
from evsim.simulation import Simulation
from evsim.study.compare.observation import FAMILIES, PLAIN_TIMES, TARGETS, observe
from evsim.study.compare.replication import Design, Replication
from evsim.study.compare.rung import AnyRung, Ladder

_HOLDING = {
    False: "no target is held",
    True: "every target is held",
    None: "only the targets of exclusive interactions are held",
}
_ACTING = {
    "random": "agents act one by one in a random order",
    "fixed": "agents act in a fixed order",
    "by_family": "one family acts after another",
    "synchronous": "updating is synchronous",
    "poisson": "fixed times become exponential (Poisson clocks)",
}


@dataclass(frozen=True)
class Rung:
    engine: str
    effects: str
    step: float | None = None  # Only where rungs differ in their step.
    schedule: str = "random"  # As `schedule_text` gives it.

    def __str__(self) -> str:
        if self.step is not None:
            return f"step {self.step:.12g}"
        scheduled = self.schedule != "random"
        usual = (
            scheduled and self.effects == "end"
            if self.engine == "event"
            else self.effects == "start"
        )
        name = self.engine if usual else f"{self.engine}({self.effects})"
        return f"{name}:{self.schedule}" if scheduled else name

    def assumptions(self, baseline: "Rung", step: float) -> list[str]:
        changed = []
        if ENGINES[baseline.engine] != ENGINES[self.engine]:
            changed.append(_HOLDING[ENGINES[self.engine]])
        if baseline.engine != "event" == self.engine:
            changed.append(f"time is continuous and not in steps of {step:g}")
        elif baseline.engine == "event" != self.engine:
            changed.append(f"time moves in steps of {self.step or step:g}")
        if baseline.effects != self.effects:
            changed.append(_effects(self.effects))
        if (baseline.schedule, self.schedule) == ("poisson", "random"):
            changed.append("fixed times stay fixed")
        elif baseline.schedule != self.schedule:
            changed.append(_acting(self.schedule))
        return changed

    def definition(self, step: float) -> str:
        size = f"moves in steps of {self.step or step:g}"
        clauses = [f"Time {'is continuous' if self.engine == 'event' else size}"]
        clauses += [_HOLDING[ENGINES[self.engine]], _effects(self.effects)]
        if (self.engine, self.schedule) != ("event", "random"):
            clauses.append(_acting(self.schedule))
        return f"{'; '.join(clauses)}."

    def check(self, design: Design, seed: int) -> None:
        if not isinstance(design.model, Model):
            raise ModelError(
                f"A comparison takes a Model, not {brief(design.model)}.{_cure(design.model)}"
            )
        step = self.step or design.step
        settings = check_settings(
            self.engine, seed, self.effects, step, design.every, False, self.schedule
        )
        check_length(settings, to_ticks(design.until, "until"))

    def run(self, design: Design, seed: int) -> Replication:
        options = {"every": design.every, "compiled": design.compiled, "trace": design.trace}
        if design.statistics:
            options["warmup"] = design.warmup
        with SharedGenerators.seeded([seed]).in_use():
            return observe(self.simulate(design.model, seed, design.step, **options), design)

    def model(self, design: Design) -> Any:
        return design.model

    def simulate(self, model: Model, seed: int, step: float, **options: Any) -> Simulation:
        chosen = self.engine, seed, self.effects, self.step or step
        return Simulation(model, *chosen, schedule=self.schedule, **options)


def _cure(given: Any) -> str:
    if callable(given):
        return " Call it first: model(). To compare set-ups, give vary."
    if isinstance(given, list | tuple):
        return ' Name each set-up, as in {"now": first, "planned": second}.'
    if isinstance(given, str):
        return (
            " Import the scenario, as in `from evsim.scenarios import atm`, and give atm.model()."
        )
    return ""


def _effects(when: str) -> str:
    return f"effects apply at the {when} of an interaction"


def _acting(schedule: str) -> str:
    order = ", then ".join(family_names(read_schedule(schedule)))
    return _ACTING.get(schedule, f"the families act in the order {order}")


# Each rung changes one assumption of the rung before.
LADDER = (
    Rung("naive", "start"),
    Rung("single", "start"),
    Rung("parallel", "start"),
    Rung("event", "start"),
    Rung("event", "end"),
)


_COMPARED_SCHEDULES = ("fixed", "by_family", "synchronous", "poisson")
_NEEDS = {"single": TARGETS, "parallel": TARGETS, "by_family": FAMILIES, "poisson": PLAIN_TIMES}
Names = str | Iterable[str]


def choose_rungs(engines: Names | None, schedules: Names | None, effects: str | None) -> Ladder:
    """The engines, each against the one before, and then each schedule against its engine.

    A rung that is named is always run.
    """
    effects = effects and checks.one_of(effects, EFFECTS, "effects")
    steps, named = [*LADDER] if engines is None else [], []
    for name in () if engines is None else _split(engines, "engines"):
        if str(name).lower() in ENGINES:
            steps += [rung for rung in LADDER if rung.engine == name.lower()]
        else:
            named.append(rung := named_rung(name, effects))
            steps += [rung] * (rung.schedule == "random")
    if not steps and not named:
        raise ModelError("engines must name at least one engine.")
    steps = [
        *dict.fromkeys(r if r in named else replace(r, effects=effects or r.effects) for r in steps)
    ]
    baselines: dict[AnyRung, AnyRung | None] = dict(zip(steps, [None, *steps], strict=False))

    usual = _COMPARED_SCHEDULES if engines is None and schedules is None else ()
    unnamed = [_scheduled(name, effects) for name in usual]
    chosen = [] if schedules is None else _split(schedules, "schedules")
    named += [_scheduled(name, effects) for name in chosen if str(name).lower() != "none"]
    for rung in (*unnamed, *named):
        baselines.setdefault(plain := replace(rung, schedule="random"), None)
        baselines.setdefault(rung, plain)

    needed = {replace(rung, schedule="random") for rung in named}
    may_skip = {rung: rung.engine for rung in steps if engines is None and rung not in needed}
    may_skip |= {rung: rung.schedule for rung in unnamed}
    needs: dict[AnyRung, str] = {r: _NEEDS[key] for r, key in may_skip.items() if key in _NEEDS}
    return Ladder(baselines, needs, optional=unnamed)


def named_rungs(names: Names, effects: str | None, schedule: Schedule = "random") -> list[Rung]:
    return [named_rung(name, effects, schedule) for name in _split(names, "engines")]


def named_rung(name: str, effects: str | None, schedule: Schedule = "random") -> Rung:
    """An engine, with its own effects or schedule after it, as in event(start) or naive:fixed."""
    engine, *parts = re.split(r"[(:]", str(name).replace(")", ""))
    if parts and parts[0].lower() in EFFECTS:
        effects = parts.pop(0)
    elif "(" in str(name):
        checks.one_of(parts[0], EFFECTS, "effects")
    chosen = check_settings(engine, 0, effects, 1, 1, False, ":".join(parts) if parts else schedule)
    return Rung(chosen.engine, chosen.effects, schedule=schedule_text(chosen.schedule))


def _scheduled(name: Schedule, effects: str | None) -> Rung:
    """A rung's name, or a schedule alone, which goes on its usual engine."""
    if isinstance(name, str) and (":" in name or name.partition("(")[0].lower() in ENGINES):
        return named_rung(name, effects)
    schedule = read_schedule(name)
    return named_rung("event" if schedule == "poisson" else "naive", effects, schedule)


def _split(names: Names, what: str) -> list[str]:
    if not isinstance(names, Iterable):
        raise ModelError(f"{what} must be a list of names, not {names!r}.")
    given = names.split(",") if isinstance(names, str) else names
    return [name.strip() if isinstance(name, str) else name for name in given]
