"""What the parts of one compiled kernel share: its memory, and the ways to read it."""

import ctypes
import gc
import weakref
from typing import Any

from evsim.compiled import layout
from evsim.compiled.host.core import Core
from evsim.compiled.host.family import CompiledFamily
from evsim.compiled.host.memory import Memory, view, words_at
from evsim.compiled.host.proxies import Proxies
from evsim.compiled.kinds import Codec
from evsim.engine.kernel.state import Family
from evsim.engine.matrix import Matrix
from evsim.engine.randomness.streams import Stream
from evsim.engine.settings import Settings
from evsim.engine.time.clock import Clock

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
        # By key, those of the compiled calls that have set timers since Python last had a turn.
        self.streams: dict[int, Stream] = {}
        self._host = host
        self.k = k = self.memory.new(
            layout.Kernel,
            step=settings.step or 0,
            tracing=settings.trace,
            shared_is_use=settings.shared_is_use,
            effects_at_start=settings.effects == "start",
            host=ctypes.cast(host, ctypes.c_void_p).value,
        )
        pools = {k.records: layout.OpenRecord, k.nodes: layout.Node, k.currents: layout.Current}
        for pool, struct in pools.items():
            view(layout.Pool, pool).row_bytes = layout.sizeof(struct)
        view(layout.Pool, k.counts).row_bytes = 8 + 8 * layout.COUNTS
        words = layout.sizeof(layout.Links) // 8
        self.memory.fill(k.links, [0] * words, words_per_item=words)
        self.memory.fill(k.outcome_names, [*map(self.codec.text, layout.OUTCOMES)])
        self._found = view(layout.Vector, k.found)

    def family(self, cls: type) -> CompiledFamily:
        return self.families[self.matrix.family(cls).number]

    def state_at(self, address: int) -> Any:
        return self.proxies.at(address)._evsim

    def gather(self, family: Family, centre: int = 0, within: float = layout.ANYWHERE) -> list[Any]:
        """The living members in reach of the agent at `centre`, in id order."""
        size = self.core.gather(family.number, centre, within, False)
        found = words_at(self._found.data + 8 * self._found.size, size)
        return [*map(self.proxies.at, found.tolist())]

    def follow(self) -> None:
        """Bring Python's clock up to the core's."""
        if self.clock.tick != self.k.now:
            self.clock.move_to(self.k.now)
        self.clock.depth = self.k.depth
