"""One run from the inside: its world, its samples, and stopping it between two events."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, cast

from evsim.engine.collector import collecting_for_run, collecting_for_setup
from evsim.engine.history.records import Trace
from evsim.engine.history.transitions import OTHER, PROCESS, SCRIPT, SETUP, Transitions
from evsim.engine.interface import AnyKernel
from evsim.engine.kernel.kernel import Kernel
from evsim.engine.kernel.totals import OPEN, OUTCOMES
from evsim.engine.output.agents import AgentSamples
from evsim.engine.output.deadlock import deadlocks
from evsim.engine.output.diagnosis import (
    needless_preemption,
    overlooked,
    priority_for_urgency,
    starvation,
)
from evsim.engine.output.result import Result
from evsim.engine.output.sampling import Sampler, sample
from evsim.engine.output.series import Columns, Series, SeriesSoFar
from evsim.engine.output.summary import await_warmup, summarise
from evsim.engine.randomness.keys import label_of
from evsim.engine.randomness.shared_generators import SharedGenerators
from evsim.engine.settings import SCHEDULES, Settings
from evsim.engine.time.length import check_length
from evsim.engine.world import World
from evsim.model.agent import Agent
from evsim.model.errors import ModelError, add_context, brief, suggest
from evsim.model.model import Model
from evsim.model.process import ProcessRun


class Run:
    """What a `Simulation` has as `_evsim`. It has no rows and no agents until `set_up`."""

    def __init__(
        self, settings: Settings, new_kernel: Callable[[Settings, World], AnyKernel]
    ) -> None:
        self.settings = settings
        self.world = World(lambda world: new_kernel(settings, world))
        self.kernel = self.world._evsim
        self.compiled = not isinstance(self.kernel, Kernel)
        self.measures: dict[str, Callable[[World], object]] = {}
        self._series = Series(settings.every, {})
        self._sampler = Sampler(self.world)
        self.last_sample: dict[str, Any] = {}  # One off the grid, dropped if the run goes on.
        self.agent_samples: AgentSamples | None = None
        self.transitions: Transitions | None = None
        self.processes: list[ProcessRun] = []
        self.warned: set[object] = set()
        self.generators: SharedGenerators | None = None  # A loaded run's.
        self.no_statistics: str | None = None  # Why there are none.
        self.partial = self.in_event = self.ctrl_c = False

    @property
    def series(self) -> Columns:
        """A copy of the samples on the grid, as a checkpoint holds them."""
        return self._series.first(self._series.count)

    @series.setter
    def series(self, saved: Columns) -> None:
        columns = {name: values for name, values in saved.items() if name != "time"}
        self._series = Series(self.settings.every, columns, len(saved["time"]))

    def set_up(self, model: Model) -> None:
        self.measures = dict(model.measures)
        self._series.columns = {name: [] for name in model.measures}
        if model._evsim_record:
            self.agent_samples = AgentSamples(model._evsim_record)
        if model._evsim_record or self.settings.trace:
            self.keep_transitions()
        self._set_cause(SETUP)
        self.kernel.install(model)
        await_warmup(self.kernel)
        for update in model.updates:
            self.kernel.updates.add(update)
        try:
            with collecting_for_setup():
                model.setup(self.world)
        except Exception as error:
            add_context(error, "in setup")
            raise
        self._start_processes(model)
        self._check_family_names(model)
        self._set_cause(SCRIPT)
        self.kernel.get_ready()

    def _start_processes(self, model: Model) -> None:
        self.processes = [process._evsim_new_run(model) for process in model.processes]
        streams, names = self.kernel.streams, [*map(str, model.processes)]
        for place, each in enumerate(self.processes):
            each.label = label_of("process", names[place], names[:place].count(names[place]))
        for each in self.processes:
            each.attach(self.world)
        for each in self.processes:
            self._set_cause(PROCESS, str(each.process))
            try:
                streams.using(streams.of(each.label), each.start, self.world)
            except Exception as error:
                add_context(error, f"in {each.process} at time 0")
                raise

    def keep_transitions(self) -> None:
        """Compiled code tells of none."""
        if isinstance(kernel := self.kernel, Kernel):
            self.transitions = Transitions(kernel.clock, kernel.calls, kernel.env)
            kernel.ledger.transitions = self.transitions

    def _set_cause(self, cause: str, name: str | None = None) -> None:
        if self.transitions is not None:
            self.transitions.otherwise = cause, name

    def _check_family_names(self, model: Model) -> None:
        """A misspelt name in the schedule would otherwise leave its family to go last."""
        schedule = self.settings.schedule
        if isinstance(schedule, str):
            return
        kinds = [family.cls for family in self.kernel.matrix.families if family.cls is not Agent]
        kinds += [row.source for row in model.matrix] + [each.source for each in model.updates]
        kinds += [process.family for process in model.processes]
        for kind in kinds:  # The list grows. A subclass may be spawned only later.
            kinds += kind.__subclasses__()
        known = sorted({kind.__name__ for kind in kinds})
        for name in schedule:
            if isinstance(name, str) and name not in known:
                raise ModelError(
                    f"The schedule names {brief(name)}, but the model has no such family. "
                    f"{suggest(name, [*known, *SCHEDULES])}"
                )

    def run(self, until: float, before_sample: Callable[[int], None] | None = None) -> None:
        """To the sample at `until`. `before_sample` may advance as far as the tick that it gets."""
        if self.in_event:
            raise ModelError(
                "This simulation is in the middle of an event: either the model called run, or a "
                "second Ctrl-C cut the event short. It cannot go on from here."
            )
        last, every = self.kernel.clock.coming(until, "until"), self.settings.every
        check_length(self.settings, last)
        self.partial, self.last_sample = True, {}
        if (agents := self.agent_samples) is not None:
            agents.last = []
        generators = self.generators.in_use() if self.generators else nullcontext()
        with generators, self.pausing_on_ctrl_c(), collecting_for_run(self._count_agents):
            if self.measures or agents or before_sample:
                self._run_with_samples(last, before_sample)
            else:
                self._run_without_samples(last)
            if last % every:
                rows = agents and agents.read(self.world)
                self.last_sample = sample(self.world, self.measures)
                if agents and rows:
                    agents.last = [*rows]
        self.kernel.matrix.check_parameters()
        self.partial = False

    def _count_agents(self) -> int:
        """Those that are Python's objects. The first family is always `Agent`."""
        families = self.kernel.matrix.families
        return len(families[0].members) if families else 0

    def _run_with_samples(self, last: int, before_sample: Callable[[int], None] | None) -> None:
        series, sampler, agents = self._series, self._sampler, self.agent_samples
        measures = [*self.measures.items()]
        columns = [series.columns[name] for name in self.measures]
        for due in range(series.count * series.every, last + 1, series.every):
            if before_sample is not None:
                before_sample(due)
            self.advance(due)
            # A failed sample leaves nothing.
            rows = None if agents is None else agents.read(self.world)
            place = 0
            for value in sampler.read(measures):
                columns[place].append(value)
                place += 1  # noqa: SIM113  Speed: `zip` and `enumerate` are slow to start.
            series.count += 1
            if agents is not None and rows:
                agents.keep(rows)
        if before_sample is not None:
            before_sample(last)
        self.advance(last)

    def _run_without_samples(self, last: int) -> None:
        """They would hold only their times."""
        try:
            self.advance(last)
        finally:
            self._series.count = self.kernel.clock.tick // self._series.every + 1

    def advance(self, tick: int) -> None:
        """To that tick, with no samples."""
        errors, streams, transitions = self.kernel.errors, self.kernel.streams, self.transitions
        errors.paused, self.in_event = self.ctrl_c, True
        if transitions is not None:
            transitions.otherwise = OTHER, None
        streams.start_run()
        self.kernel.activation.advance(tick)
        streams.stop_run()
        if transitions is not None:
            transitions.otherwise = SCRIPT, None
        self.in_event = False
        if errors.first is not None:
            errors.raise_first()
        if self.ctrl_c:
            raise KeyboardInterrupt

    @contextmanager
    def pausing_on_ctrl_c(self) -> Iterator[None]:
        """Hold Ctrl-C until the end of the event. A second one does not wait."""

        def pause(number: int, frame: object) -> None:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            self.ctrl_c = self.kernel.errors.paused = True

        on_main = threading.current_thread() is threading.main_thread()
        if not on_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        signal.signal(signal.SIGINT, pause)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            pressed, self.ctrl_c = self.ctrl_c, False
        if pressed:
            raise KeyboardInterrupt

    def warnings(self) -> dict[object, str]:
        """Each by its subject."""
        ledger, rules = self.kernel.ledger, self.kernel.matrix.rules
        found = dict(starvation({rule: ledger.row_totals(rule) for rule in rules}))
        found.update(deadlocks(self.kernel, self.processes))
        found.update(overlooked(self.kernel))
        found.update(needless_preemption(self.kernel))
        found.update(priority_for_urgency(self.kernel))
        return found

    def result(self, warnings: dict[object, str]) -> Result:
        ledger = self.kernel.ledger
        rules = [rule for rule in self.kernel.matrix.rules if rule.hooks.listed]
        outcomes = {rule.name: dict.fromkeys(OUTCOMES, 0) for rule in rules}
        interactions = 0
        for rule in rules:
            totals, counts = ledger.row_totals(rule), outcomes[rule.name]
            interactions += totals.started - totals.resumed
            counts[OPEN] += totals.open
            for outcome, count in totals.ended.items():
                counts[outcome] += count
        lost = (
            dict(self.kernel.rounds.lost.most_common()) if isinstance(self.kernel, Kernel) else {}
        )
        return Result(
            until=self.world.now,
            series=cast(Any, SeriesSoFar(self._series, self.last_sample)),
            trace=ledger.history.trace(self.kernel.clock.tick) if ledger.history else Trace(),
            interactions=interactions,
            outcomes=outcomes,
            warnings=list(warnings.values()),
            partial=self.partial,
            conflicts=sum(lost.values()),
            lost_writes=lost,
            _evsim_statistics=self.no_statistics or summarise(self.kernel),
            _evsim_agents=None if self.agent_samples is None else self.agent_samples.table(),
            _evsim_transitions=None if self.transitions is None else self.transitions.table(),
        )
