"""The engines, and the checked options of one simulation."""

import re
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from evsim.engine.time.ticks import period_ticks, to_ticks
from evsim.model import checks
from evsim.model.agent import Agent, check_family
from evsim.model.errors import ModelError

# Whether each engine holds targets: never, always, or (None) as the occupancy says.
ENGINES = {"event": None, "naive": False, "single": True, "parallel": None}
EFFECTS = ("start", "end")
SCHEDULES = ("random", "fixed", "by_family", "synchronous", "poisson")

# A tuple, of families or their names, is "by_family" in that order.
Schedule = str | tuple[type[Agent] | str, ...]


@dataclass(frozen=True)
class Settings:
    engine: str
    seed: int
    effects: str
    step: int | None  # In ticks; None in continuous time.
    every: int
    trace: bool
    schedule: Schedule = "random"
    warmup: int = 0  # In ticks.
    # Whether a target that is not held is in use. Older checkpoints have no total of that time, so
    # their runs go on without it, and never mix the two meanings.
    shared_is_use: bool = True

    @property
    def holding(self) -> bool | None:
        return ENGINES[self.engine]


def schedule_name(schedule: Schedule) -> str:
    """One of `SCHEDULES`."""
    return schedule if isinstance(schedule, str) else "by_family"


def family_names(schedule: Schedule) -> list[str]:
    """Those whose order the schedule gives."""
    named = () if isinstance(schedule, str) else schedule
    return [family if isinstance(family, str) else family.__name__ for family in named]


def schedule_text(schedule: Schedule) -> str:
    """As `read_schedule` reads it, with no comma, so that it can be one of a list."""
    return schedule if isinstance(schedule, str) else "+".join(family_names(schedule))


def read_schedule(given: Any) -> Schedule:
    """From a schedule's name, from families, or from their names, as in "Sheep,Wolf"."""
    if isinstance(given, str) and given.lower() not in SCHEDULES:
        names = [name.strip() for name in re.split("[,+]", given)]
        given = names if names[1:] or given[:1].isupper() else given
    if not isinstance(given, tuple | list):
        return checks.one_of(given, SCHEDULES, "The schedule")
    for family in given:
        if not isinstance(family, str):
            check_family(family, "Each item of a schedule")
    if not given or len({*given} - {""}) < len(given):
        raise ModelError(
            "A schedule of families must name one or more, each once, as in (Sheep, Wolf)."
        )
    return tuple(given)


def check_schedule(given: Any, engine: str) -> Schedule:
    schedule = read_schedule(given)
    name = schedule_name(schedule)
    if name == "poisson" and engine != "event":
        raise ModelError(
            f"The schedule 'poisson' needs continuous time, but the engine {engine!r} has steps. "
            "Use the engine 'event'."
        )
    if name not in ("random", "poisson") and engine == "event":
        raise ModelError(
            f"The schedule {name!r} orders a step, but the engine 'event' has no steps. Use the "
            "engine 'naive', 'single' or 'parallel'."
        )
    return schedule


def check_settings(
    engine: Any,
    seed: Any,
    effects: Any,
    step: Any,
    every: Any,
    trace: Any,
    schedule: Any = "random",
    warmup: Any = 0,
) -> Settings:
    engine = checks.one_of(engine, ENGINES, "The engine")
    if isinstance(seed, bool) or not isinstance(seed, Integral) or int(seed) < 0:
        raise ModelError(f"The seed must be a whole number, zero or more, not {seed!r}.")
    if effects is None:
        effects = "end" if engine == "event" else "start"
    step = period_ticks(step, "step")
    return Settings(
        engine=engine,
        seed=int(seed),
        effects=checks.one_of(effects, EFFECTS, "effects"),
        step=None if engine == "event" else step,
        every=period_ticks(every, "every"),
        trace=bool(trace),
        schedule=check_schedule(schedule, engine),
        warmup=to_ticks(warmup, "warmup"),
    )
