"""Short runs before a comparison, to learn what the model measures and what it allows."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from operator import gt, lt
from typing import Any

from evsim.model.errors import ModelError
from evsim.study.mesa.activation import in_stages
from evsim.study.mesa.model import Measure, Measures, MesaModel, names_in_step
from evsim.study.mesa.run import Run
from evsim.study.mesa.schedules import WRITTEN
from evsim.study.statistics import is_number, numeric
from evsim.study.words import listed, quoted

_STEPS = 3
_SHORTEST = 10  # Steps, when the length is chosen.
_APART = 1_000_000  # The seeds that choose a length are not those that are then compared.


class _WatchedRun(Run):
    """Notes which of the model's numbers its agents add to, and it then sets afresh."""

    def __init__(self, described: MesaModel, seed: int, until: int) -> None:
        super().__init__(described, WRITTEN, seed)
        self._changed, self._reset = set[str](), set[str]()
        self._numbers: dict[str, Any] = {}
        self.activation.after_call = lambda: self._changed.update(self._moved(gt))
        self.go(until)

    @property
    def tallies(self) -> list[str]:
        return sorted(self._changed & self._reset)

    def _before_call(self) -> None:
        super()._before_call()
        self._reset |= self._moved(lt)

    def _moved(self, compared: Callable[[Any, Any], Any]) -> set[str]:
        old = self._numbers
        self._numbers = {name: v for name, v in vars(self.model).items() if is_number(v)}
        return {name for name, new in self._numbers.items() if compared(new, old.get(name, new))}


class Trial:
    """`model` is ready to compare. `against_poisson` is why that rung would mislead, if so."""

    def __init__(self, model: MesaModel, measures: Measures | None, until: int, seed: int) -> None:
        name, steps = model.cls.__name__, min(until, _STEPS)
        model = replace(model, measures=_named(measures))
        run = _WatchedRun(model, seed, steps)
        if not run.activation.places or (run.reporters() and not run.collected):
            run = _WatchedRun(model, seed, until)
        if not run.activation.places:
            raise ModelError(_no_activation(name, run, until))
        named = model.measures if measures is not None else {n: n for n in run.reporters()}
        # "time" is taken by the samples' own times.
        named = {"time (reported)" if n == "time" else n: measure for n, measure in named.items()}
        model = replace(model, measures=named, collects=run.collected)
        first, again, other = (_WatchedRun(model, s, steps) for s in (seed, seed, seed + 1))
        if not any(numeric(first.samples.get(each, {}).values()) for each in named):
            raise ModelError(
                f"{name} has no model reporter or measure that is a number, so there is nothing "
                "to compare. Give it a DataCollector with model_reporters, or name attributes of "
                "the model with --measure, or functions of it with measures=."
            )
        _check_seed(name, first, other)
        self.model = model
        self.against_poisson = _against_poisson(run)
        calls = [f"{call} ({place})" for place, call in run.activation.places.items()]
        self.notes = [
            f"The rungs change calls such as {listed(calls[:6])}. A plain loop over agents, or a "
            "call that an agent makes, is not tested: it runs as written."
        ]
        if run.tallies and not self.against_poisson:
            self.notes.append(
                f"Agents add to {quoted(run.tallies)}, which the model then sets back. "
                "If that is a count of agents, on mesa:poisson it counts their activations."
            )
        if first.states != again.states or _values(first) != _values(again):
            self.notes.append(
                "The same seed does not give the same run, as when a model makes a generator "
                "with no seed or loops over a set. The intervals hold, but cannot be repeated."
            )


def steps_worth_comparing(model: MesaModel, longest: int, seed: int) -> int:
    """Until a type of agent dies out in the median of three runs. Later steps show little."""
    ends: list[int] = []
    while len(ends) < 3 and ends.count(longest) < 2:
        run = Run(model, WRITTEN, _APART + seed + len(ends))
        run.go(longest)
        ends.append(min(run.extinct.values(), default=longest))
    return max(sorted(ends)[1], _SHORTEST)


def _values(run: Run) -> str:
    return repr([[*filter(is_number, values.values())] for values in run.samples.values()])


def _named(measures: Measures | None) -> dict[str, Measure]:
    if isinstance(measures, Mapping):
        found = dict(measures)
    elif callable(measures):
        raise ModelError("Give each measure a name, as in measures={'alive': function}.")
    else:
        found = {
            name: name for name in ([measures] if isinstance(measures, str) else measures or ())
        }
    for name, measure in found.items():
        if not isinstance(name, str) or not (isinstance(measure, str) or callable(measure)):
            raise ModelError(
                f"The measure {name!r} must have a name, and be a function of the model or the "
                "name of one of its reporters or attributes."
            )
    return found


def _no_activation(name: str, run: Run, until: int) -> str:
    if run.stopped == 0:
        return f"{name} takes no step, as its `running` is False once it is built."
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
