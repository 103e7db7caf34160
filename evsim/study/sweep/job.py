"""One run of a sweep, as a worker does it."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from evsim.files.formats import to_json
from evsim.files.privacy import without_folders
from evsim.inspection.parts import without_addresses
from evsim.loading.sources import Sources
from evsim.model.errors import ModelError
from evsim.model.model import Model
from evsim.simulation import Simulation
from evsim.study.failure import Failure, attempt, place_of
from evsim.study.measuring.run import measure, with_what_it_needs
from evsim.study.sweep.axes import Value
from evsim.study.sweep.folder import FAILED, OK


@dataclass(frozen=True)
class Job:
    maker: Sources | Callable[..., Model]
    values: dict[str, Value]
    options: dict[str, Any]  # For Simulation.
    until: float
    warmup: float

    def check(self) -> None:
        """Build the model, which is where it refuses values."""
        if self.options["compiled"] and not find_spec("numba"):
            from evsim.compiled.machine import NEEDS_NUMBA

            raise ModelError(NEEDS_NUMBA)
        with self._model():
            pass

    def run(self) -> dict[str, Any]:
        """What the table needs of the run, in values that JSON gives back unchanged."""
        outcome = attempt(partial(with_what_it_needs, self._simulate, self.warmup, ()))
        if not isinstance(outcome, Failure):
            return dict(outcome)
        text = outcome.text
        if isinstance(self.maker, Sources):
            text = text.replace(self.maker.folder + os.sep, "")
        return failed(f"{text} [{place}]" if (place := place_of(outcome.error)) else text)

    def _simulate(self, **needed: Any) -> dict[str, Any]:
        with self._model() as model:
            simulation = Simulation(model, **self.options, **needed)
            result, measured = measure(simulation, self.until, self.warmup)
            return {
                "status": OK,
                "interactions": result.interactions,
                "warnings": plain(" ".join(result.warnings)) or None,
                "measures": {
                    name: [plain(values[-1]), measured.means.get(name)]
                    for name, values in result.series.items()
                    if name != "time"
                },
            }

    @contextmanager
    def _model(self) -> Iterator[Model]:
        if not isinstance(self.maker, Sources):
            model = self.maker(**{name: given.value for name, given in self.values.items()})
            if not isinstance(model, Model):
                raise ModelError(f"The function must return a Model, not {model!r}.")
            yield model
            return
        with self.maker.loaded() as scenario:
            # Text is read again here, so that an Enum's member is this copy's own.
            parameters = scenario.parameters
            yield scenario.build(
                {
                    name: given.value if given.text is None else parameters[name].parse(given.text)
                    for name, given in self.values.items()
                }
            )


def failed(text: str) -> dict[str, Any]:
    return {"status": FAILED, "error": plain(without_folders(text))}


def plain(value: Any) -> Any:
    """A value as the table holds it: the same in any process, and writable as UTF-8."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return float(value)
    if callable(value):
        value = getattr(value, "__name__", value)
    value = json.loads(without_addresses(to_json(value)))
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
