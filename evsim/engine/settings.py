"""The engines, and the checked options of one simulation."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

from evsim.engine.time.ticks import period_ticks
from evsim.model import checks
from evsim.model.errors import ModelError

# Whether each engine holds targets: never, always, or (None) as the occupancy says.
ENGINES = {"event": None, "naive": False, "single": True, "parallel": None}
EFFECTS = ("start", "end")


@dataclass(frozen=True)
class Settings:
    engine: str
    seed: int
    effects: str
    step: int | None  # In ticks; None in continuous time.
    every: int
    trace: bool

    @property
    def holding(self) -> bool | None:
        return ENGINES[self.engine]


def check_settings(
    engine: Any, seed: Any, effects: Any, step: Any, every: Any, trace: Any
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
    )
