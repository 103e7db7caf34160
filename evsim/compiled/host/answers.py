"""Python's answers to compiled code."""

from time import perf_counter
from typing import Any, NoReturn

from evsim.compiled import layout
from evsim.compiled.core.watchers import FAILED
from evsim.compiled.host.code import ModelCode, exception_at
from evsim.compiled.host.memory import view, words_in
from evsim.compiled.host.roles import change_python_fields
from evsim.compiled.host.views import RecordView
from evsim.compiled.kinds import Kind, float_of
from evsim.engine.kernel.calls import CONDITION, context
from evsim.engine.kernel.kernel import note_deep_decision
from evsim.engine.kernel.ledger import LedgerError
from evsim.engine.kernel.policies import check_weight, checked_key
from evsim.engine.kernel.rates import bad_rate, bound_of, too_fast
from evsim.engine.kernel.state import Targets
from evsim.engine.kernel.tally import Tally
from evsim.engine.randomness.stream import refuse_second_draw
from evsim.engine.time.clock import cannot_change
from evsim.engine.time.ticks import show
from evsim.model import checks
from evsim.model.errors import add_context
from evsim.model.space import no_space
from evsim.service.pathways.parts import chance

TRACE_IN_MEMORY = 2**24  # Bytes.
_SPANS = {
    layout.DURATION: "duration",
    layout.PATIENCE: "patience",
    layout.IDLE: "idle",
    layout.LINGER: "linger",
}
_NUMBERS = {layout.BAD_X: "x", layout.BAD_Y: "y", layout.BAD_URGENCY: "The urgency"}


_OF_CHANGES = (layout.NEW_CHANGE, layout.LACKS_FIELD, layout.PYTHON_FIELDS, layout.DEEP_CHANGE)


class Answers:
    """An answer of 0 means that an error is ready, which compiled code unwinds to raise."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel  # Its parts are made after this.
        self._ready: BaseException | None = None

    def __call__(self, request: int, a: int, b: int, c: int) -> int:
        runtime, clock = self._kernel.runtime, self._kernel.clock
        try:
            if request == layout.RESIZE:
                history = self._kernel.ledger.history
                if b > TRACE_IN_MEMORY and history and history.owns(a):
                    return int(runtime.memory.extend_on_disk(a, b))
                return int(runtime.memory.resize(a, b, clear=bool(c)))
            runtime.follow()
            nominal = clock.process_tick
            if runtime.k.firing:
                clock.process_tick = clock.tick - runtime.k.lag
            try:
                answer = self._answer(request, a, b, c)
                runtime.lead()
            finally:
                clock.process_tick = nominal
        except BaseException as error:
            self._ready = error
            return 0
        return answer or 1

    def raise_ready(self, exception: int) -> NoReturn:
        error, self._ready = self._ready, None
        if error is None:
            kind, args = exception_at(exception)
            error = kind(*args)
        raise error

    def _answer(self, request: int, a: int, b: int, c: int) -> int | None:
        kernel, began = self._kernel, perf_counter()
        runtime, watchers = kernel.runtime, kernel.watchers
        if request == layout.TELL:
            watcher, state = watchers.all[a], runtime.state_at(b)
            (watcher.use_changed if c else watcher.member_changed)(state)
            self._spent(getattr(watcher, "process", "watchers"), began)
        elif request == layout.SET_TIMER:
            link = kernel.timers.set_for(runtime.units[c], a, float_of(b))
            self._spent("setting timers that run in Python", began)
            link()
        elif request == layout.OBSERVE:
            name, value = runtime.units[c].sent(a)
            kernel.world.observe(name, value)
            kernel.ledger.let_core_observe(str.__str__(name))
        elif request == layout.NEW_REASON:
            return int(kernel.rule_for_reason(runtime.codec.decode(Kind(str), a)))
        elif request == layout.LOOK_AT:
            return self._look_at(a)
        elif request == layout.MEET and runtime.order.by_family:
            runtime.rank(runtime.families[b].family)
        elif request == layout.MEET:
            kernel.updates.plain.meet(runtime.proxies.at(a))
        elif request in _OF_CHANGES:
            self._about_change(request, a, runtime.families[b])
        elif request == layout.READ_GRAPH:
            runtime.regions.graphs[a].read(runtime.core)
        elif request == layout.READ_LINKS:
            return int(runtime.regions.graphs[a].read_from(runtime.core, b))
        elif request == layout.TOO_FAST:
            self._fail(too_fast(float_of(b), kernel.clock.tick))
        elif request == layout.BLAME_UPDATE:
            kernel.updates.fail(self._error(runtime.units[c]), a, runtime.proxies.at(b))
            runtime.k.paused = True
        elif request == layout.REFUSE:
            self._refuse(a, float_of(b), self._participant(c))
        elif request == layout.BLAME_PLACE:
            self._blame_place(a, runtime.state_at(b), c)
        elif request in (layout.HAND_BACK, layout.DEEP_TIMER, layout.BLAME_TIMER):
            self._about_timer(request, view(layout.Timer, a), float_of(b))
        else:
            self._about_row(request, a, self._participant(b), self._participant(c))
        return None

    def _spent(self, subject: Any, began: float) -> None:
        spent, seconds = self._kernel.activation.time_spent, perf_counter() - began
        spent.in_python[subject] += seconds
        spent.in_core -= seconds

    def _look_at(self, uptime: int) -> int | None:
        watchers = self._kernel.watchers
        try:
            watchers.look_at(uptime)
        except BaseException as error:
            self._fail_in(watchers.run_of(view(layout.Uptime, uptime).watch).process, error)
            return FAILED
        return None

    def _about_change(self, request: int, subject: int, new: Any) -> None:
        kernel, runtime = self._kernel, self._kernel.runtime
        if request == layout.NEW_CHANGE:
            for name in runtime.roles.add_change(subject, new).family.names:
                # So that a family which has emptied is still listed.
                kernel.ledger.tallies.lifetimes.setdefault(name, Tally())
        elif request == layout.PYTHON_FIELDS:
            change_python_fields(runtime.proxies.at(subject), new)
        elif request == layout.LACKS_FIELD:
            offsets = words_in(runtime.k.given)[::2]
            given = [name for name, column in new.columns.items() if column.offset in offsets]
            new.fields.values(dict.fromkeys(given), runtime.families[subject].fields.names)
        else:
            culprit = f"{runtime.families[subject].cls.__name__} becoming {new.cls.__name__}"
            if stuck := kernel.clock.count_deep(culprit):
                self._fail(stuck)

    def _about_row(self, request: int, address: int, source: Any, target: Any) -> None:
        kernel = self._kernel
        rule = kernel.matrix.rules[view(layout.Rule, address).index] if address else None
        if request == layout.DEEP_EVENT:
            if stuck := note_deep_decision(kernel.clock, source, rule):
                self._fail(stuck)
            return
        error = self._error(kernel.program.code)
        if request == layout.BLAME or not isinstance(error, Exception):
            self._fail(add_context(error, context(rule, source, target, kernel.clock.tick)))

    def _about_timer(self, request: int, raw: Any, gap: float) -> None:
        timers, watchers = self._kernel.timers, self._kernel.watchers
        if request == layout.HAND_BACK:
            if raw.kind == layout.FAILURE:
                watchers.hand_back(raw.subject)
            else:
                timers.hand_back(raw)
            return
        is_review = raw.kind == layout.CLOCK_REVIEW
        name = str(watchers.run_of(raw.subject).process) if is_review else timers.name_of(raw)
        if request == layout.DEEP_TIMER:
            if stuck := self._kernel.clock.count_deep(name):
                self._fail(stuck)
        elif self._kernel.runtime.k.fault:
            self._fail_in(name, self._error(timers.call_of(raw).code))
        else:
            try:
                checks.non_negative(gap, f"The gap of {name}")
            except Exception as error:
                self._fail_in(name, error)

    def _blame_place(self, address: int, agent: Any, passed: int) -> None:
        runtime = self._kernel.runtime
        k, places = runtime.k, runtime.places
        if k.fault:
            part = places.part_at(view(layout.Place, address).number)
            error = add_context(
                self._error(self._kernel.program.code), f"in {part!r} of its pathway"
            )
        else:
            error = places.cannot_go_on(address, words_in(k.found)[-passed:])
        record = RecordView(runtime, k.current) if k.current else None
        rule, target = (record.rule, record.target) if record else (None, None)
        self._fail(add_context(error, context(rule, agent, target, k.now)))

    def _participant(self, address: int) -> Any:
        runtime = self._kernel.runtime
        if address == runtime.k.passed_targets:
            return Targets([*map(runtime.state_at, words_in(address))])
        return runtime.state_at(address) if address else None

    def _refuse(self, reason: int, value: float, target: Any) -> NoReturn:
        """Raise what the Python kernel would, by running its check."""
        clock, k = self._kernel.clock, self._kernel.runtime.k
        if reason in _SPANS:
            clock.span(value, _SPANS[reason])
        elif reason in _NUMBERS:
            checks.number(value, _NUMBERS[reason])
        elif reason == layout.BAD_REACH:
            checks.non_negative(value, "within")
        elif reason == layout.BAD_KEY:
            checked_key(value, target.agent)
        elif reason == layout.BAD_WEIGHT:
            check_weight(value)
        elif reason == layout.TUPLE_WEIGHT:
            check_weight(tuple(map(float_of, words_in(k.parts)[: int(value)])))
        elif reason == layout.BAD_RATE:
            rule = view(layout.Rule, view(layout.OpenRecord, k.probe).rule)
            raise bad_rate(value, bound_of(self._kernel.matrix.rules[rule.index]))
        elif reason == layout.BAD_CHANCE:
            chance(value, "An answer that is not True or False")
        elif reason == layout.NO_SPACE:
            raise no_space()
        elif reason == layout.NO_CURRENT:
            _ = self._kernel.world.current
        elif reason == layout.SECOND_DRAW:
            refuse_second_draw()
        elif reason == layout.READING:
            raise cannot_change(CONDITION, "change the world")
        raise LedgerError(f"Agent {value:.0f} cannot be held at time {show(clock.tick)}.")

    def _error(self, code: ModelCode) -> BaseException:
        """That of the last call into the model."""
        fault = self._kernel.runtime.k.fault
        error, self._ready = self._ready or code.exception(fault, self._kernel.errors), None
        return error if fault == 1 else code.with_traceback(error)

    def _fail_in(self, process: object, error: BaseException) -> None:
        self._fail(add_context(error, f"in {process} at time {show(self._kernel.clock.tick)}"))

    def _fail(self, error: BaseException) -> None:
        self._kernel.errors.fail(error)
        self._kernel.runtime.k.paused = True
