"""The compiled kernel as the world sees it, and Python's answers to compiled code."""

import ctypes
import gc
import weakref
from collections.abc import Callable
from typing import Any, NoReturn, cast

from evsim.compiled import layout
from evsim.compiled.host.core import Core
from evsim.compiled.host.definition import CompiledDefinition, CompiledFamily
from evsim.compiled.host.driver import Driver
from evsim.compiled.host.limits import check_row, check_space
from evsim.compiled.host.matrix import CompiledMatrix
from evsim.compiled.host.memory import Memory, view, words_at
from evsim.compiled.host.program import Program
from evsim.compiled.host.proxies import Proxies
from evsim.compiled.host.views import ActivityView, LedgerView
from evsim.compiled.kinds import Codec, float_of
from evsim.engine.kernel.calls import CONDITION, context
from evsim.engine.kernel.kernel import Pausing, note_deep_decision
from evsim.engine.kernel.ledger import LedgerError
from evsim.engine.kernel.policies import Picker, value_of
from evsim.engine.kernel.state import Targets
from evsim.engine.randomness.stream import Random, refuse_second_draw
from evsim.engine.settings import Settings
from evsim.engine.time.clock import Clock, cannot_change
from evsim.engine.time.ticks import show
from evsim.model import checks
from evsim.model.errors import add_context
from evsim.model.model import Model
from evsim.model.space import Space

TRACE_IN_MEMORY = 2**24  # Bytes.
_CALL_BACK = ctypes.PYFUNCTYPE(*[ctypes.c_int64] * 5)
_memories: weakref.WeakSet[Memory] = weakref.WeakSet()


class CompiledKernel(Pausing):
    current = None  # Python never runs inside an interaction's methods.

    def __init__(self, model: Model, settings: Settings, world: Any) -> None:
        super().__init__()
        check_space(model.space)
        for row in model.matrix:  # Before the core is compiled, which may take many seconds.
            check_row(row)
        # Python's collector cannot see how large an abandoned simulation is, and is in no hurry.
        if sum(memory.size for memory in _memories) > 50e6:
            gc.collect()
        self.world = world
        self.clock = Clock(settings.step)
        self.random = Random(settings.seed)
        self.memory = Memory()
        _memories.add(self.memory)
        self.families: list[CompiledFamily] = []
        self.proxies = Proxies(self.families)
        self.views: weakref.WeakValueDictionary[int, ActivityView] = weakref.WeakValueDictionary()
        self.codec = Codec(
            self.proxies.at, lambda agent: ctypes.addressof(world._evsim.matrix.state_of(agent))
        )
        self.step_times: dict[Any, float] = {}  # Those put in fields by the process in hand.
        self._ready: BaseException | None = None  # What compiled code is unwinding to raise.
        self._call_back = _CALL_BACK(self._answer)
        self.k = self._new_kernel(settings)
        self.share_random()
        self.take_space(model.space)
        self.core = Core(ctypes.addressof(self.k), self._raise)
        self.program = Program(self)
        self.definition = CompiledDefinition(model, settings.holding, self)
        self.ledger = LedgerView(self)
        self.matrix = CompiledMatrix(cast(Any, self))
        self.activation = Driver(self)
        self._found = view(layout.Vector, self.k.found)
        self.program.survey()  # It numbers the families in an order that setup cannot change.

    def _new_kernel(self, settings: Settings) -> Any:
        k = self.memory.new(
            layout.Kernel,
            step=settings.step or 0,
            tracing=settings.trace,
            effects_at_start=settings.effects == "start",
            host=ctypes.cast(self._call_back, ctypes.c_void_p).value,
        )
        pools = {k.activities: layout.Activity, k.nodes: layout.Node, k.currents: layout.Current}
        for pool, struct in pools.items():
            view(layout.Pool, pool).row_bytes = layout.sizeof(struct)
        words = layout.sizeof(layout.Links) // 8
        self.memory.fill(k.links, [0] * words, words_per_item=words)
        self.memory.fill(k.words, [*map(self.codec.word, layout.OUTCOME_NAMES)])
        return k

    def share_random(self) -> None:
        """Call this whenever the stream has been seeded."""
        random, k = self.random, self.k
        random.draw = random.generator.random  # One by one: compiled code draws too.
        generator = random.generator.bit_generator.ctypes
        k.generator = ctypes.cast(generator.next_double, ctypes.c_void_p).value
        k.generator_state, k.tie_key = generator.state_address, random.tie_key

    def take_space(self, space: Space | None) -> None:
        check_space(space)
        if space is not None:
            self.k.width, self.k.height, self.k.wraps = space.width, space.height, space.wraps

    def get_ready(self) -> None:
        self.program.make_ready()

    def fail(self, error: BaseException) -> None:
        super().fail(error)
        self.k.paused = True

    def follow(self) -> None:
        """Bring Python's clock up to the core's."""
        if self.clock.tick != self.k.now:
            self.clock.move_to(self.k.now)
        self.clock.depth = self.k.depth

    # What the world calls.

    def spawn(self, family: CompiledFamily, x: float, y: float, values: dict[str, Any]) -> Any:
        given = {k: v for k, v in values.items() if v is not family.shared.get(k, ...)}
        for name in given.keys() & family.columns:
            family.encode(name, given[name])  # A bad value must leave no agent behind.
        self.k.depth = self.clock.depth
        agent = self.proxies.at(self.core.spawn(family.number, x, y))
        for name, value in given.items():
            setattr(agent, name, value)
        return agent

    def remove(self, row: Any) -> None:
        self._act(self.core.remove, row)

    def interrupt(self, row: Any) -> None:
        self._act(self.core.interrupt, row)

    def release(self, row: Any) -> None:
        self._act(self.core.release, row)

    def wake(self, row: Any) -> None:
        self._act(self.core.wake, row)

    def rouse(self, row: Any) -> None:
        self.k.depth = self.clock.depth
        self.core.rouse(ctypes.addressof(row))

    def _act(self, verb: Callable[[int], None], row: Any) -> None:
        if self.k.next_id:  # Before the first record there is no `abandon` to call.
            self.get_ready()
        self.k.paused = self.error is not None  # It is how compiled code learns of a new error.
        self.k.depth = self.clock.depth
        verb(ctypes.addressof(row))

    def gather(self, family: Any, centre: int = 0, within: float = layout.ANYWHERE) -> list[Any]:
        size = self.core.gather(family.number, centre, within, False)
        found = words_at(self._found.data + 8 * self._found.size, size)
        return [*map(self.proxies.at, found.tolist())]

    # What compiled code calls.

    def _answer(self, request: int, a: int, b: int, c: int) -> int:
        try:
            if request == layout.RESIZE:
                history = self.ledger.history
                if b > TRACE_IN_MEMORY and history and history.owns(a):
                    return self.memory.extend_on_disk(a, b)
                return self.memory.resize(a, b, clear=bool(c))
            if request == layout.REFUSE:
                self._refuse(a, float_of(b), self._participant(c))
            self.follow()
            if request == layout.SET_TIMER:
                verb, function, arguments = self.program.timer(a)
                getattr(self.world, verb)(float_of(b), function, *arguments)
                self.activation.look_ahead()
            else:
                rule = self.definition.rules[view(layout.Rule, a).index] if a else None
                source, target = self._participant(b), self._participant(c)
                if request == layout.BLAME:
                    self._blame(rule, source, target)
                elif stuck := note_deep_decision(self.clock, source, rule):
                    self.fail(stuck)
        except BaseException as error:
            self._ready = error
            return 0
        return 1

    def _participant(self, address: int) -> Any:
        if address == self.k.handed:
            team = view(layout.Vector, address)
            return Targets([*map(self._participant, words_at(team.data, team.size).tolist())])
        return self.proxies.at(address)._evsim if address else None

    def _refuse(self, reason: int, value: float, target: Any) -> NoReturn:
        """Raise what the Python kernel would, by running its check."""
        self.follow()
        spans = {layout.DURATION: "duration", layout.PATIENCE: "patience", layout.IDLE: "idle"}
        numbers = {layout.BAD_X: "x", layout.BAD_Y: "y"}
        if reason in spans:
            self.clock.span(value, spans[reason])
        elif reason in numbers:
            checks.number(value, numbers[reason])
        elif reason == layout.BAD_REACH:
            checks.non_negative(value, "within")
        elif reason == layout.BAD_KEY:
            value_of(lambda *_: value, target, target, self.world)
        elif reason == layout.BAD_WEIGHT:
            Picker(self.random, self.world)._weighted([], [value], 0)
        elif reason == layout.NO_SPACE:
            _ = self.definition.space
        elif reason == layout.NO_CURRENT:
            _ = self.world.current
        elif reason == layout.SECOND_DRAW:
            refuse_second_draw()
        elif reason == layout.READING:
            raise cannot_change(CONDITION, "change the world")
        raise LedgerError(f"Agent {value:.0f} cannot be held at time {show(self.clock.tick)}.")

    def _blame(self, rule: Any, source: Any, target: Any) -> None:
        in_method = self.k.fault != 1
        error, self._ready = self._ready or self.program.exception(self.k.fault), None
        error = self.program.with_traceback(error) if in_method else error
        self.fail(add_context(error, context(rule, source, target, self.clock.tick)))

    def _raise(self, exception: int) -> NoReturn:
        error, self._ready = self._ready, None
        raise error or self.program.exception(exception)
