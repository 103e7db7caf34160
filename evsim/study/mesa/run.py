"""One run of a Mesa model, and its measures at each time."""

import time
from collections.abc import Callable
from contextlib import ExitStack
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
        self.extinct: list[str] = []
        self.seconds = 0.0
        self.states: list[dict[str, str]] = []  # Of the generators, after setup and at the end.
        self._read: dict[str, int] = {}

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

    def begin_step(self) -> None:
        """For a subclass."""

    def end_step(self) -> None:
        """For a subclass."""

    def series(self, times: range) -> dict[str, list[Any]]:
        """A model that has stopped keeps its last values."""
        found = {}
        for name in self.described.measures:
            known = self.samples.get(name, {})
            last = known[max(known)] if known and self.stopped is not None else None
            found[name] = [known.get(t, last if t >= (self.stopped or 0) else None) for t in times]
        return found

    def _steps(self, step: Callable[[], Any], until: int) -> None:
        early = self.described.collects == "before"
        at_start = self._living()
        absent, returned = set[type](), set[type]()
        self._sample(0)
        done = 0
        while done < until and self.model.running:
            self._step(step)
            done += 1
            if early:
                self._record(done - 1)
            self._sample(done)
            living = self._living()
            returned |= absent & living
            absent |= at_start - living
        self.extinct = sorted(cls.__name__ for cls in at_start - self._living() - returned)
        if done < until:
            self.stopped = done
        if early:  # Only the next step records what the last one did.
            self._step(step)
            self._record(done)

    def _step(self, step: Callable[[], Any]) -> None:
        self.begin_step()
        self.activation.model = self.model
        step()
        self.activation.model = None
        self.end_step()

    def _sample(self, now: int) -> None:
        reporters = self.reporters()
        if self.described.collects == "never" and not self._unread():
            for collector in self._collectors():
                collector.collect(self.model)
        self._record(now)
        for name, measure in self.described.measures.items():
            if callable(measure):
                self._keep(name, now, measure(self.model))
            elif measure not in reporters:
                self._keep(name, now, self._attribute(measure))

    def _unread(self) -> dict[str, Any]:
        recorded = self.reporters().items()
        return {name: v[-1] for name, v in recorded if len(v) > self._read.get(name, 0)}

    def _record(self, now: int) -> None:
        """The model's own records: a reporter may draw numbers, or read what a step resets."""
        unread = self._unread()
        for name, measure in self.described.measures.items():
            if isinstance(measure, str) and measure in unread:
                self._keep(name, now, unread[measure])
        self._read = {name: len(values) for name, values in self.reporters().items()}

    def _keep(self, name: str, now: int, value: Any) -> None:
        value = value.item() if isinstance(value, np.generic) else value
        self.samples.setdefault(name, {})[now] = value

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
    getattr(mesa.Agent, "_ids", {}).pop(model, None)
