"""The rungs on which a Mesa model is compared."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from evsim.model import checks
from evsim.model.errors import ModelError
from evsim.study.compare.replication import Design, Replication
from evsim.study.compare.rung import AnyRung, Ladder
from evsim.study.measuring.means import of_samples
from evsim.study.mesa.model import Measures, MesaModel, described
from evsim.study.mesa.schedules import (
    ASSUMPTIONS,
    BASELINES,
    MIXED,
    NEEDS,
    POISSON,
    SHUFFLED,
    WRITTEN,
)

_STOPPED = (
    "A run stopped itself before the end, by running = False. Each measure of such a run keeps "
    "its last value from then on, which suits a state but not a count of events in a step."
)
_REMOVED = (
    "An agent was activated after its removal, as this Mesa allows while something refers to it. "
    "mesa:mixed and mesa:poisson give it no turn, which may be part of their difference."
)
_SELECTED = (
    "A call activates only some agents of a type. One that has a second turn may no longer fit "
    "the selection, so a difference here may come from a method that relies on it."
)
_NESTED = "the activations that agents or reporters make"


@dataclass(frozen=True)
class MesaRung:
    schedule: str
    engine = "mesa"
    effects = step = None

    def __str__(self) -> str:
        return self.engine if self.schedule == WRITTEN else f"{self.engine}:{self.schedule}"

    def assumptions(self, baseline: "MesaRung", step: float) -> list[str]:
        return [ASSUMPTIONS[self.schedule]]

    def definition(self, step: float) -> str:
        clause = ASSUMPTIONS.get(self.schedule, "the model runs as it is written")
        return f"{clause.capitalize().replace('poisson', 'Poisson')}."

    def check(self, design: Design, seed: int) -> None:
        """The trial has done so."""

    def run(self, design: Design, seed: int) -> Replication:
        from evsim.study.mesa.run import Run

        run, until = Run(design.model, self.schedule, seed), int(design.until)
        run.go(until)
        times = range(0, until + 1, int(design.every))
        warned = {_STOPPED: run.stopped is not None, _REMOVED: run.activation.removed_agents_act}
        warned[_SELECTED] = self.schedule == POISSON and run.activation.selects
        return Replication(
            **vars(of_samples({"time": times, **run.series(times)}, design.warmup)),
            seconds=run.seconds,
            extinct=sorted(run.extinct),
            warnings=[text for text, happened in warned.items() if happened],
            untested=[_NESTED] if run.activation.nested else (),
            traits=frozenset(run.activation.traits if self.schedule == WRITTEN else ()),
        )


def mesa_ladder(
    model: Any,
    until: float,
    parameters: Mapping[str, Any] | None,
    measures: Measures | None,
    schedules: Iterable[str] | None,
    *,
    seed: int,
    every: float,
    for_engines: Mapping[str, Any],
) -> tuple[MesaModel, Ladder]:
    """`for_engines` says, of each option that only evsim's own engines have, if it was given."""
    from evsim.study.mesa.trial import Trial

    for option in (name for name, given in for_engines.items() if given):
        raise ModelError(
            f"A Mesa model runs in its own steps, so leave out {option}. Its schedules are "
            f"{', '.join(BASELINES)}."
        )
    for name, value, least in (("until", until, 1), ("every", every, 1), ("seed", seed, 0)):
        if not float(checks.non_negative(value, name)).is_integer() or value < least:
            raise ModelError(
                f"For a Mesa model, {name} must be a whole number, {least} or more, not {value!r}."
            )
    chosen = _chosen(schedules)
    trial = Trial(described(model, parameters), measures, int(until), seed)
    rungs = {name: MesaRung(name) for name in (WRITTEN, *BASELINES)}
    needs = dict(NEEDS) if schedules is None else {}
    if {MIXED, POISSON} & set(chosen) and SHUFFLED not in chosen:
        chosen.append(SHUFFLED)  # Or their difference could be that of shuffling alone.
        needs[SHUFFLED] = NEEDS[SHUFFLED]
    if trial.against_poisson and POISSON in chosen:
        if schedules is not None:
            raise ModelError(f"mesa:poisson cannot be run, as {trial.against_poisson}.")
        needs[POISSON] = trial.against_poisson
    baselines: dict[AnyRung, AnyRung | None] = {rungs[WRITTEN]: None}
    baselines |= {rungs[name]: rungs[BASELINES[name]] for name in BASELINES if name in chosen}
    return trial.model, Ladder(
        baselines,
        needs={rungs[name]: reason for name, reason in needs.items()},
        optional=[rungs[name] for name in chosen] if schedules is None else (),
        notes=trial.notes,
    )


def _chosen(schedules: Iterable[str] | None) -> list[str]:
    if schedules is None:
        return [*BASELINES]
    given = schedules.split(",") if isinstance(schedules, str) else schedules
    names = [str(name).strip().removeprefix("mesa:") for name in given]
    names = [name for name in names if name not in ("none", "mesa")]  # That one is always run.
    return [checks.one_of(name, tuple(BASELINES), "A Mesa model's schedule") for name in names]
