"""One run of a sweep, as a worker does it."""

import json
import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from operator import itemgetter
from typing import Any

import numpy as np

from evsim.engine.output.result import Result
from evsim.engine.randomness.shared_generators import SharedGenerators
from evsim.files.formats import to_json
from evsim.files.privacy import without_folders
from evsim.inspection.parts import without_addresses
from evsim.loading.sources import Sources
from evsim.model.errors import ModelError, NeedsTrace
from evsim.model.model import Model
from evsim.simulation import Simulation
from evsim.study.failure import Failure, attempt, place_of
from evsim.study.measuring.generators import OwnGenerators
from evsim.study.measuring.means import Measured
from evsim.study.measuring.run import measure
from evsim.study.pool.packing import call_kept, pack
from evsim.study.sweep.axes import Value
from evsim.study.sweep.folder import FAILED, OK


@dataclass(frozen=True)
class Job:
    maker: Sources | Callable[..., Model]
    values: dict[str, Value]
    options: dict[str, Any]  # For Simulation.
    until: float
    warmup: float
    statistics: tuple[str, ...]

    def check(self) -> None:
        """Build the model, which is where it refuses values."""
        if self.options["compiled"] and not find_spec("numba"):
            from evsim.compiled.machine import NEEDS_NUMBA

            raise ModelError(NEEDS_NUMBA)
        with self._model():
            pass

    def run(self) -> dict[str, Any]:
        """What the table needs of the run, in values that JSON gives back unchanged."""
        outcome = attempt(self._run)
        if not isinstance(outcome, Failure):
            return dict(outcome)
        text = outcome.text
        if isinstance(self.maker, Sources):
            text = text.replace(self.maker.folder + os.sep, "")
        return failed(f"{text} [{place}]" if (place := place_of(outcome.error)) else text)

    def measured(self) -> Measured:
        """For choosing a warm-up."""
        return self._simulate()[1]

    def _run(self) -> dict[str, Any]:
        result, measured, drawn = self._simulate()
        names = [name for name in result.series if name != "time"]
        if_any = {
            "statistics": {name: measured.means[name] for name in self.statistics},
            "unknown": measured.unknown,
            "missing": {name: share for name in names if (share := measured.missing.get(name))},
            "rising": sorted(measured.rising),
            "falling": sorted(measured.falling),
            "sampled": {n: plain(without_folders(text)) for n, text in measured.sampled.items()},
            "own_generators": drawn,
        }
        return {
            "status": OK,
            "interactions": result.interactions,
            "warnings": plain(" ".join(result.warnings)) or None,
            "measures": {n: [plain(result.series[n][-1]), measured.means.get(n)] for n in names},
        } | {key: value for key, value in if_any.items() if value}

    def _simulate(self) -> tuple[Result, Measured, list[str]]:
        # The others give a fresh copy of the model's variables each time, for a second try too.
        copied = callable(self.maker) and self.maker is not call_kept
        spare = pack(itemgetter(0), (self,)) if copied else None
        try:
            return self._try(trace=False)
        except NeedsTrace:
            job: Job = self if spare is None else pickle.loads(spare)()
            return job._try(trace=True)

    def _try(self, trace: bool) -> tuple[Result, Measured, list[str]]:
        warmup = self.warmup if self.statistics else 0
        with SharedGenerators.seeded([self.options["seed"]]).in_use(), self._model() as model:
            simulation = Simulation(model, **self.options, trace=trace, warmup=warmup)
            generators = OwnGenerators(model, simulation._evsim)
            found = measure(simulation, self.until, self.warmup, self.statistics)
            return *found, generators.drawn()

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
