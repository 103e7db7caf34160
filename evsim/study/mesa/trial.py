"""Short runs before a comparison, to learn what the model measures and what it allows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from evsim.model.errors import ModelError
from evsim.study.mesa.activation import in_stages
from evsim.study.mesa.model import Measure, Measures, MesaModel, names_in_step
from evsim.study.mesa.run import Run
from evsim.study.mesa.schedules import WRITTEN
from evsim.study.statistics import is_number, numeric
from evsim.study.words import listed, quoted

_STEPS = 3


class _WatchedRun(Run):
    """Notes when the model collects its data, and which of its numbers it counts afresh."""

    def __init__(self, described: MesaModel, seed: int, until: int) -> None:
        super().__init__(described, WRITTEN, seed)
        self.before = self.after = False
        self._changed, self._reset = set[str](), set[str]()
        self._numbers: dict[str, Any] = {}
        self._records, self._acted = 0, False
        self.activation.before_call, self.activation.after_call = self._before, self._after
        self.go(until)

    @property
    def tallies(self) -> list[str]:
        return sorted(self._changed & self._reset)

    def begin_step(self) -> None:
        self._records, self._acted = self._count(), False

    def end_step(self) -> None:
        self.after |= self._acted and self._count() > self._records

    def _before(self) -> None:
        if not self._acted:
            self.before |= self._count() > self._records
            self._records, self._acted = self._count(), True
        self._reset |= self._differences()

    def _after(self) -> None:
        self._changed |= self._differences()

    def _count(self) -> int:
        return sum(map(len, self.reporters().values()))

    def _differences(self) -> set[str]:
        old = self._numbers
        self._numbers = {name: v for name, v in vars(self.model).items() if is_number(v)}
        return {name for name, value in self._numbers.items() if old.get(name, value) != value}


class Trial:
    """`model` is ready to compare. `against_poisson` is why that rung would mislead, if so."""

    def __init__(self, model: MesaModel, measures: Measures | None, until: int, seed: int) -> None:
        name, steps = model.cls.__name__, min(until, _STEPS)
        model = replace(model, measures=_named(measures))
        run = _WatchedRun(model, seed, steps)
        recorded = any(run.reporters().values()) and (run.before or run.after)
        if steps < until and not (run.activation.places and (recorded or not run.reporters())):
            run = _WatchedRun(model, seed, steps := until)
        if not run.activation.places:
            raise ModelError(_no_activation(name, run, until))
        collects = "after" if run.after else "before" if run.before else "never"
        model = replace(model, collects=collects)
        if measures is None:
            model = replace(model, measures={reporter: reporter for reporter in run.reporters()})
        first, again, other = (_WatchedRun(model, s, min(until, _STEPS)) for s in (seed, seed, seed + 1))
        if not any(numeric(values.values()) for values in first.samples.values()):
            if measures is not None or not run.reporters() or first.samples:
                raise ModelError(
                    f"{name} has no model reporter or measure that is a number, so there is "
                    "nothing to compare. Give it a DataCollector with model_reporters, or name "
                    "attributes of the model with --measure, or functions of it with measures=."
                )
        if "time" in model.measures:
            kept = {("time " if n == "time" else n): m for n, m in model.measures.items()}
            model = replace(model, measures=kept)  # The name is taken by the samples' own times.
        _check_seed(name, first, other)
        self.model = model
        self.against_poisson = _against_poisson(run)
        self.notes = [
            f"The rungs change the activations that the model's steps make, such as "
            f"{listed([*run.activation.places][:6])}. A plain loop over agents runs as written."
        ]
        if run.tallies and not self.against_poisson:
            self.notes.append(
                f"Agents change {quoted(run.tallies)} and so does the model between activations. "
                "If that is a count of agents, on mesa:poisson it counts their activations."
            )
        if first.states != again.states or _values(first) != _values(again):
            self.notes.append(
                "The same seed does not give the same run, as when a model makes a generator "
                "with no seed or loops over a set. The intervals hold, but cannot be repeated."
            )


def _values(run: Run) -> str:
    return repr([[*filter(is_number, values.values())] for values in run.samples.values()])


def _named(measures: Measures | None) -> dict[str, Measure]:
    if isinstance(measures, Mapping):
        found = dict(measures)
    elif callable(measures):
        raise ModelError("Give each measure a name, as in measures={'alive': function}.")
    else:
        found = {name: name for name in ([measures] if isinstance(measures, str) else measures or ())}
    for name, measure in found.items():
        if not isinstance(name, str) or not (isinstance(measure, str) or callable(measure)):
            raise ModelError(
                f"The measure {name!r} must have a name, and be a function of the model or the "
                "name of one of its reporters or attributes."
            )
    return found


def _no_activation(name: str, run: Run, until: int) -> str:
    if run.stopped == 0 or not until:
        return f"{name} takes no step: until is 0, or running is False once it is built."
    return (
        f"{name} activates no agent set in {run.stopped or until} steps, so there is no schedule "
        "to change. Its step must call do or shuffle_do: in place of `for agent in "
        'agents.shuffle(): agent.move()`, write `agents.shuffle_do("move")`.'
    )


def _check_seed(name: str, first: Run, other: Run) -> None:
    """Identical runs would give intervals of no width, and so make chance look like a finding."""
    start, end = first.states
    fixed = [each for each in start if start[each] == other.states[0].get(each)]
    used = [each for each in start if start[each] != end.get(each)]
    if "self.random" in fixed or (used and set(used) <= set(fixed)):
        which = "self.random" if "self.random" in fixed else listed(used)
        raise ModelError(
            f"{name} seeds {which} in the same way whatever seed it is given, so its runs would "
            "not be independent. Take seed=None in __init__, call super().__init__(seed=seed), "
            "and draw from self.random or self.rng."
        )


def _against_poisson(run: _WatchedRun) -> str | None:
    if run.activation.stages:
        return in_stages(run.activation.stages)
    if run.tallies and "running" in names_in_step(run.described.cls):
        return (
            f"the model may stop by {quoted(run.tallies)}, which agents add to in each step and "
            "which would then count activations"
        )
    return None
