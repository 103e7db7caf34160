"""The ladder of engines, and the assumptions that lie between its rungs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from evsim.engine.settings import EFFECTS, ENGINES, check_settings
from evsim.model import checks
from evsim.model.errors import ModelError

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

    def __str__(self) -> str:
        if self.step is not None:
            return f"step {self.step:.12g}"
        usual = self.engine != "event" and self.effects == "start"
        return self.engine if usual else f"{self.engine}({self.effects})"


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


def assumptions(before: Rung, after: Rung, step: float) -> list[str]:
    """What is true on `after` and not on `before`, as clauses that can follow "when"."""
    changed = []
    if ENGINES[before.engine] != ENGINES[after.engine]:
        changed.append(_HOLDING[ENGINES[after.engine]])
    if before.engine != "event" == after.engine:
        changed.append(f"time is continuous and not in steps of {step:g}")
    elif before.engine == "event" != after.engine:
        changed.append(f"time moves in steps of {after.step or step:g}")
    if before.effects != after.effects:
        changed.append(f"effects apply at the {after.effects} of an interaction")
    return changed
