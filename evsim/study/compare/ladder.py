"""The ladder of engines, and the assumptions that lie between its rungs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from evsim.engine.settings import EFFECTS, ENGINES, check_settings
from evsim.engine.time.length import check_length
from evsim.engine.time.ticks import to_ticks
from evsim.model import checks
from evsim.model.errors import ModelError
from evsim.model.model import Model
from evsim.simulation import Simulation
from evsim.study.compare.observation import observe
from evsim.study.compare.replication import Design, Replication

_HOLDING = {
    False: "no target is held",
    True: "every target is held",
    None: "only the targets of exclusive interactions are held",
}


@dataclass(frozen=True)
class Rung:
    engine: str
    effects: str
    step: float | None = None  # Only where rungs differ in their step.
    schedule: str | tuple[str, ...] = "random"

    def __str__(self) -> str:
        if self.step is not None:
            return f"step {self.step:.12g}"
        usual = self.engine != "event" and self.effects == "start"
        return self.engine if usual else f"{self.engine}({self.effects})"

    def assumptions(self, baseline: "Rung", step: float) -> list[str]:
        changed = []
        if ENGINES[baseline.engine] != ENGINES[self.engine]:
            changed.append(_HOLDING[ENGINES[self.engine]])
        if baseline.engine != "event" == self.engine:
            changed.append(f"time is continuous and not in steps of {step:g}")
        elif baseline.engine == "event" != self.engine:
            changed.append(f"time moves in steps of {self.step or step:g}")
        if baseline.effects != self.effects:
            changed.append(f"effects apply at the {self.effects} of an interaction")
        return changed

    def check(self, design: Design, seed: int) -> None:
        if not isinstance(design.model, Model):
            slip = " Call it first: model()." if callable(design.model) else ""
            raise ModelError(f"A comparison takes a Model, not {design.model!r}.{slip}")
        step = self.step or design.step
        settings = check_settings(self.engine, seed, self.effects, step, design.every, False)
        check_length(settings, to_ticks(design.until, "until"))

    def run(self, design: Design, seed: int) -> Replication:
        simulation = self.simulate(
            design.model, seed, design.step, every=design.every, compiled=design.compiled
        )
        return observe(simulation, design)

    def simulate(self, model: Model, seed: int, step: float, **options: Any) -> Simulation:
        return Simulation(model, self.engine, seed, self.effects, self.step or step, **options)


# Each rung changes one assumption of the rung before.
LADDER = (
    Rung("naive", "start"),
    Rung("single", "start"),
    Rung("parallel", "start"),
    Rung("event", "start"),
    Rung("event", "end"),
)


def choose_rungs(engines: Iterable[str] | None, effects: str | None) -> list[Rung]:
    """The ladder's rungs on the given engines, in their order, with `effects` if it is given."""
    rungs = list(LADDER)
    effects = effects and checks.one_of(effects, EFFECTS, "effects")
    if engines is not None:
        given = engines.split(",") if isinstance(engines, str) else engines
        names = [checks.one_of(str(name).strip(), ENGINES, "An engine") for name in given]
        rungs = [rung for name in names for rung in LADDER if rung.engine == name]
    if not rungs:
        raise ModelError("engines must name at least one engine.")
    return list(dict.fromkeys(Rung(rung.engine, effects or rung.effects) for rung in rungs))


def named_rungs(engines: str | Iterable[str], effects: str | None) -> list[Rung]:
    """One rung a name: an engine, with its effects after it if need be, as in event(start)."""
    rungs = []
    for name in engines.split(",") if isinstance(engines, str) else engines:
        engine, *own = re.split(r"[(:]", str(name).strip().removesuffix(")"), maxsplit=1)
        chosen = check_settings(engine, 0, own[0] if own else effects, 1, 1, False)
        rungs.append(Rung(chosen.engine, chosen.effects))
    return rungs
