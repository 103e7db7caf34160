"""A simulation: one model on one engine with one seed."""

import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, Self

from evsim.engine.diagnosis import deadlocks, starvation
from evsim.engine.length import check_length
from evsim.engine.records import Trace
from evsim.engine.result import Result
from evsim.engine.sampling import sample
from evsim.engine.settings import Settings, check_settings
from evsim.engine.shared_generators import SharedGenerators
from evsim.engine.state import OPEN, OUTCOMES
from evsim.engine.world import World
from evsim.model.errors import ModelError, ModelWarning, add_context
from evsim.model.model import Model
from evsim.model.source_files import remember_imported


class Simulation:
    """Sets a model up at time 0, ready to `run`.

    `engine` is "event", or one of the stepped "naive", "single" and "parallel", which use `step`.
    `effects` is "start" or "end"; the default is "end" on "event" and "start" on the others.
    Measures are sampled at each multiple of `every`. `trace` keeps a record of every interaction.
    `compiled` runs the same model as machine code, with the same results; it needs Numba.
    """

    def __init__(
        self,
        model: Model,
        engine: str = "event",
        seed: int = 0,
        effects: str | None = None,
        step: float = 1.0,
        every: float = 1.0,
        trace: bool = False,
        compiled: bool = False,
    ) -> None:
        if not isinstance(model, Model):
            slip = " Call it first: Simulation(model())." if callable(model) else ""
            raise ModelError(f"A simulation takes a Model, not {model!r}.{slip}")
        self._start(model, check_settings(engine, seed, effects, step, every, trace), compiled)
        self._kernel.get_ready()

    @classmethod
    def _empty(cls, settings: Settings, compiled: bool) -> Self:
        """With no rows and no agents, for a checkpoint to fill."""
        simulation = cls.__new__(cls)
        simulation._start(Model([], lambda world: None), settings, compiled)
        return simulation

    def _start(self, model: Model, settings: Settings, compiled: bool) -> None:
        remember_imported()
        self._settings, self._compiled = settings, compiled
        self._generators: SharedGenerators | None = None  # A loaded run's.
        self._measures = dict(model.measures)
        self._series: dict[str, list[Any]] = {name: [] for name in ("time", *model.measures)}
        self._last_row: dict[str, Any] = {}  # A sample off the grid, dropped if the run goes on.
        self._warned: set[object] = set()
        self._partial = self._running = self._ctrl_c = False
        self.world: World
        if compiled:
            from evsim.compiled.host.world import CompiledWorld

            self.world = CompiledWorld(model, self._settings)
        else:
            self.world = World(model, self._settings)
        self._kernel = self.world._kernel
        try:
            model.setup(self.world)
        except Exception as error:
            add_context(error, "in setup")
            raise

    def run(self, until: float) -> Result:
        """Run to the sample at `until`. Call it again with a later time to go on.

        After Ctrl-C or an error in the model, `result()` has what was computed, and the run can
        still go on.
        """
        if self._running:
            raise ModelError(
                "This simulation is in the middle of an event: either the model called run, or a "
                "second Ctrl-C cut the event short. It cannot go on from here."
            )
        last = self._kernel.clock.coming(until, "until")
        check_length(self._settings, last)
        self._partial, self._last_row = True, {}
        generators = self._generators.in_use() if self._generators else nullcontext()
        with generators, self._pausing_on_ctrl_c():
            while (due := len(self._series["time"]) * self._settings.every) <= last:
                self._advance(due)
                for name, value in sample(self.world, self._measures).items():
                    self._series[name].append(value)
            self._advance(last)
            if last % self._settings.every:
                self._last_row = sample(self.world, self._measures)
        self._kernel.definition.check_parameters()
        self._partial = False
        found = self._diagnose()
        for subject, warning in found.items():
            if subject not in self._warned:
                self._warned.add(subject)
                warnings.warn(warning, ModelWarning, stacklevel=2)
        return self._result(found)

    def result(self) -> Result:
        """What has been computed so far."""
        return self._result(self._diagnose())

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a copy is a checkpoint in memory."""
        # Upward, and only when asked. tests/test_layers.py allows it.
        from evsim.checkpoint.file import from_bytes, to_bytes

        return from_bytes, (type(self), to_bytes(self), self._compiled)

    def _advance(self, tick: int) -> None:
        kernel = self._kernel
        kernel.paused = self._ctrl_c
        self._running = True
        kernel.activation.advance(tick)
        self._running = False
        kernel.raise_error()
        if self._ctrl_c:
            raise KeyboardInterrupt

    @contextmanager
    def _pausing_on_ctrl_c(self) -> Iterator[None]:
        """Hold Ctrl-C until the end of the event. A second one does not wait."""

        def pause(number: int, frame: object) -> None:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            self._ctrl_c = self._kernel.paused = True

        on_main = threading.current_thread() is threading.main_thread()
        if not on_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        signal.signal(signal.SIGINT, pause)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            pressed, self._ctrl_c = self._ctrl_c, False
        if pressed:
            raise KeyboardInterrupt

    def _diagnose(self) -> dict[object, str]:
        rules = self._kernel.definition.rules
        found = dict(starvation(rules))
        if self._kernel.ledger.holds:
            found.update(deadlocks(rules))
        return found

    def _result(self, found: dict[object, str]) -> Result:
        kernel = self._kernel
        history = kernel.ledger.history
        rules = [r for r in kernel.definition.rules if not hasattr(r.interaction, "_unlisted")]
        outcomes = {rule.name: dict.fromkeys(OUTCOMES, 0) for rule in rules}
        for rule in rules:
            for outcome, count in {**rule.tally.ended, OPEN: rule.tally.open}.items():
                outcomes[rule.name][outcome] += count
        series = {name: [*values] for name, values in self._series.items()}
        for name, value in self._last_row.items():
            series[name].append(value)
        return Result(
            until=self.world.now,
            series=series,
            trace=Trace() if history is None else history.trace(kernel.clock.tick),
            interactions=sum(rule.tally.started for rule in rules),
            outcomes=outcomes,
            warnings=list(found.values()),
            partial=self._partial,
        )
