"""One run of a Mesa model, and its measures at each time."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any

import mesa
import numpy as np

from evsim.model.errors import ModelError, suggest
from evsim.study.mesa.activation import Activation
from evsim.study.mesa.model import MesaModel
from evsim.study.mesa.seeding import seeded, states


class Run:
    """`samples` has, for each measure, its value by the number of steps that led to it."""

    def __init__(self, described: MesaModel, schedule: str, seed: int) -> None:
        self.described, self.seed = described, seed
        self.activation = Activation(schedule, seed)
        self.samples: dict[str, dict[int, Any]] = {}
        self.model: Any = None
        self.stopped: int | None = None
        self.extinct: dict[str, int] = {}  # The step at which each type died out.
        self.seconds = 0.0
        self.states: list[dict[str, str]] = []  # Of the generators, after setup and at the end.
        self.collected = False  # Whether its steps record any data.
        self._read: dict[str, int] = {}
        self._done, self._acted, self._collects_first = 0, False, False
        self.activation.before_call = self._before_call

    def go(self, until: int) -> None:
        with ExitStack() as stack:
            stack.enter_context(seeded(self.described.cls, self.seed))
            for replacement in self.activation.replacements():
                stack.enter_context(replacement)
            stack.callback(self.activation.stop_watching)
            # A model may change a list that it was given.
            own = replace(self.described, parameters=_copied(self.described.parameters))
            self.model, step = own.build(self.seed)
            stack.callback(_forget, self.model)
            self.states.append(states(self.model))
            started = time.process_time()
            self._steps(step, until)
            self.seconds = time.process_time() - started
            self.states.append(states(self.model))

    def reporters(self) -> dict[str, list[Any]]:
        """What its data collectors have recorded."""
        return {
            name: values
            for collector in self._collectors()
            for name, values in collector.model_vars.items()
        }

    def series(self, times: range) -> dict[str, list[Any]]:
        """A model that has stopped keeps its last values."""
        found = {}
        for name in self.described.measures:
            known = self.samples.get(name, {})
            last = known[max(known)] if known and self.stopped is not None else None
            found[name] = [known.get(t, last if t >= (self.stopped or 0) else None) for t in times]
        return found

    def _steps(self, step: Callable[[], Any], until: int) -> None:
        at_start = self._living()
        absent, returned = dict[type, int](), set[type]()
        self._record(0)
        self._sample()
        while self._done < until and self.model.running:
            self._step(step)
            self._sample()
            living = self._living()
            returned |= absent.keys() & living
            absent = dict.fromkeys(at_start - living, self._done) | absent
        self.extinct = {cls.__name__: step for cls, step in absent.items() if cls not in returned}
        if self._done < until:
            self.stopped = self._done
        # Such a model has not yet recorded what its last step did.
        if self._collects_first and self.model.running:
            self._step(step)
        elif self._collects_first:
            # The model itself never reports on this state, in which there may be nobody left.
            with suppress(ArithmeticError, LookupError, ValueError):
                self._collect()

    def _step(self, step: Callable[[], Any]) -> None:
        self._acted, self.activation.model = False, self.model
        step()
        self.activation.model = None
        early = self._collects_first and not self._acted
        self._done += 1
        if self._record(self._done - early):
            self.collected, self._collects_first = True, early

    def _before_call(self) -> None:
        """What a step records before any agent acts is the result of the step before."""
        if not self._acted and self._record(self._done):
            self.collected = self._collects_first = True
        self._acted = True

    def _sample(self) -> None:
        if not self.described.collects and not self.collected:
            self._collect()
        reporters = self.reporters()
        for name, measure in self.described.measures.items():
            if callable(measure):
                self._keep(name, self._done, measure(self.model))
            elif measure not in reporters:
                self._keep(name, self._done, self._attribute(measure))

    def _collect(self) -> None:
        for collector in self._collectors():
            collector.collect(self.model)
        self._record(self._done)

    def _record(self, now: int) -> bool:
        """Whether it has new records. To call a reporter again could draw random numbers."""
        recorded = self.reporters()
        unread = {name: v[-1] for name, v in recorded.items() if len(v) > self._read.get(name, 0)}
        for name, measure in self.described.measures.items():
            if isinstance(measure, str) and measure in unread:
                self._keep(name, now, unread[measure])
        self._read = {name: len(values) for name, values in recorded.items()}
        return bool(unread)

    def _keep(self, name: str, now: int, value: Any) -> None:
        value = value.item() if isinstance(value, np.generic) else value
        self.samples.setdefault(name, {}).setdefault(now, value)

    def _attribute(self, name: str) -> Any:
        if not hasattr(self.model, name):
            known = [*self.reporters(), *(n for n in vars(self.model) if not n.startswith("_"))]
            raise ModelError(
                f"The model has no reporter or attribute {name!r}. {suggest(name, known)}"
            )
        value = getattr(self.model, name)
        return value() if callable(value) else value

    def _collectors(self) -> list[Any]:
        return [each for each in vars(self.model).values() if isinstance(each, mesa.DataCollector)]

    def _living(self) -> set[type]:
        return {cls for cls, agents in self.model.agents_by_type.items() if len(agents)}


def _copied(parameters: Any) -> Any:
    try:
        return deepcopy(parameters)
    except TypeError:  # An open file, say.
        return parameters


def _forget(model: Any) -> None:
    """Mesa 3.3 keeps every model for ever, as the key to its agents' ids."""
    vars(mesa.Agent).get("_ids", {}).pop(model, None)
