"""What the parts of one compiled kernel share: its memory, and the ways to read it."""

import ctypes
import gc
import weakref
from typing import Any

from evsim.compiled import layout
from evsim.compiled.core.timers import ARGUMENTS_AT
from evsim.compiled.host.core import Core
from evsim.compiled.host.family import CompiledFamily
from evsim.compiled.host.memory import Memory, view, words_at
from evsim.compiled.host.pathways import Places
from evsim.compiled.host.proxies import Proxies
from evsim.compiled.host.regions import Regions
from evsim.compiled.host.roles import Roles
from evsim.compiled.kinds import Codec
from evsim.engine.kernel.schedule import Order
from evsim.engine.kernel.state import Family
from evsim.engine.matrix import Matrix
from evsim.engine.settings import Settings
from evsim.engine.time.clock import LAST_PROCESS, Clock

_memories: weakref.WeakSet[Memory] = weakref.WeakSet()


class Runtime:
    """`host` is the C function through which compiled code calls Python."""

    core: Core  # Only once the model has been accepted, as compiling it may take many seconds.

    def __init__(self, settings: Settings, clock: Clock, matrix: Matrix, host: Any) -> None:
        # Python's collector cannot see how large an abandoned simulation is, and is in no hurry.
        if sum(memory.size for memory in _memories) > 50e6:
            gc.collect()
        self.clock = clock
        self.matrix = matrix
        self.memory = Memory()
        _memories.add(self.memory)
        self.rules: list[Any] = []  # Each `layout.Rule`, by index.
        self.families: list[CompiledFamily] = []  # By number.
        self.tallies: dict[str, Any] = {}  # Each `layout.Tallies`, by its rules' name.
        self.proxies = Proxies(self.families)
        self.codec = Codec(self.proxies.at, lambda agent: ctypes.addressof(matrix.state_of(agent)))
        self.records: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.step_times: dict[Any, float] = {}  # Those put in fields by the process in hand.
        self.units: list[Any] = []  # Each `ModelCode`, by number.
        self.places = Places(self.memory)
        self._host = host
        self.order = order = Order(settings.schedule)
        self.roles: Roles | None = None
        self.k = k = self.memory.new(
            layout.Kernel,
            step=settings.step or 0,
            tracing=settings.trace,
            shared_is_use=settings.shared_is_use,
            effects_at_start=settings.effects == "start",
            poisson=settings.schedule == "poisson",
            by_id=order.by_id,
            by_family=order.by_family,
            next_try=layout.NEVER,
            host=ctypes.cast(host, ctypes.c_void_p).value,
        )
        pools = {k.records: layout.OpenRecord, k.nodes: layout.Node, k.currents: layout.Current}
        pools |= {k.tree_entries: layout.Entry, k.trees: layout.Tree, k.uptimes: layout.Uptime}
        for pool, struct in pools.items():
            view(layout.Pool, pool).row_bytes = layout.sizeof(struct)
        short = layout.fields(layout.OpenRecord)["entries"].offset
        view(layout.Pool, k.short_records).row_bytes = short
        view(layout.Pool, k.counts).row_bytes = 8 + 8 * layout.COUNTS
        view(layout.Pool, k.timer_rows).row_bytes = ARGUMENTS_AT + 8 * layout.MOST_ARGUMENTS
        view(layout.Pool, k.branches).row_bytes = layout.BRANCH_BYTES
        new = self.memory.new
        k.timers, k.nearby = ctypes.addressof(new(layout.Tree)), ctypes.addressof(new(layout.Tree))
        k.key, k.probe = (
            ctypes.addressof(new(layout.Entry)),
            ctypes.addressof(new(layout.OpenRecord)),
        )
        words = layout.sizeof(layout.Links) // 8
        self.memory.fill(k.links, [0] * words, words_per_item=words)
        self.memory.fill(k.outcome_names, [*map(self.codec.text, layout.OUTCOMES)])
        self._found = view(layout.Vector, k.found)
        self._changed = view(layout.Vector, k.changed)
        k.try_order = ctypes.addressof(new(layout.Tree))
        self.regions = Regions(self.memory, k)

    def family(self, cls: type) -> CompiledFamily:
        return self.families[self.matrix.family(cls).number]

    def rank(self, family: Family) -> None:
        """Give it its place in the schedule, unless it has one."""
        self.order.meet(family)
        raw = self.families[family.number].raw
        raw.rank, raw.is_ranked = self.order.ranks[family], True

    def state_at(self, address: int) -> Any:
        return self.proxies.at(address)._evsim

    def gather(self, family: Family, centre: int = 0, within: float = layout.ANYWHERE) -> list[Any]:
        """The living members in reach of the agent at `centre`, in id order."""
        return self.gathered(self.core.gather(family.number, centre, within, False))

    def gathered(self, size: int) -> list[Any]:
        """Those that the core has just found."""
        found = words_at(self._found.data + 8 * self._found.size, size)
        return self.proxies.all_at(found.tolist())

    def follow(self) -> None:
        """Bring Python's clock, and the classes of its agents, up to the core's."""
        clock, k = self.clock, self.k
        if self._changed.size:
            self.proxies.follow_changes(self._changed)
        if clock.tick != k.now:
            clock.move_to(k.now)
        clock.depth = k.depth
        if k.posted > clock.posted:
            clock.posted = k.posted

    def lead(self) -> None:
        """Tell the core of Python's clock, and of when its next world process fires."""
        clock, k = self.clock, self.k
        k.depth, k.posted, k.lag = clock.depth, clock.posted, clock.tick - clock.process_tick
        if not clock.queue:
            k.process = k.process_tick = k.process_order = layout.NEVER
            return
        tick, priority, order, _ = clock.queue[0]
        k.process = min(max(clock.round(tick), clock.soonest), layout.NEVER)
        k.process_tick = min(tick, layout.NEVER)
        k.process_order = min(order, layout.NEVER) if priority == LAST_PROCESS else -1
