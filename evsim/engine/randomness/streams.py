"""Which stream `world.random` draws from: that of whatever is running.

Whatever has the same label under one stream or one agent shares a count. So two that happen to have
one name take turns, and never get the same numbers.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from evsim.engine.randomness.keys import CALL, GOLDEN, MASK, MIX_1, MIX_2, OTHER, label_of, word

T = TypeVar("T")
_new = object.__new__


class Stream:
    __slots__ = ("drawn", "key", "made")

    def __init__(self, key: int) -> None:
        self.key = key
        self.drawn = 0
        self.made: dict[int, int] | None = None  # How many agents and timers, by label.


class Streams:
    """`running` is a `Stream`, or else (an agent's state, a label, a number).

    That stands for the stream of the agent's call of that number, which is made only if it is used.
    With the number 0, it is the agent's continuing stream, whose place is among its `counts`.
    """

    def __init__(self, seed: int) -> None:
        self.setup = Stream(label_of("seed", seed))  # A script between two runs continues it.
        self.named: dict[int, Stream] = {}  # By label.
        self.running: Any = self.setup

    def draw(self) -> float:
        """Speed: this is `uniform` written out, as each operation on 64 bits is dear."""
        stream = self.running
        if type(stream) is not tuple:
            n = stream.drawn = stream.drawn + 1
            z = stream.key + n * GOLDEN
        else:
            agent, label, call = stream
            if call:
                stream = self.running = _new(Stream)
                z = stream.key = agent.key + label + call * CALL
                stream.drawn, stream.made = 1, None
                z += GOLDEN
            else:
                n = agent.counts[label] = agent.counts.get(label, 0) + 1
                z = agent.key + label + n * GOLDEN
        z &= MASK
        z = (z ^ z >> 30) * MIX_1 & MASK
        z = (z ^ z >> 27) * MIX_2 & MASK
        number: float = ((z ^ z >> 31) >> 11) * 2.0**-53
        return number

    def new_key(self, label: int) -> int:
        """For an agent, a timer or a process that the running stream makes."""
        return word(self.new_keys(label, 1), 1)

    def new_keys(self, label: int, count: int) -> int:
        """The same for several, which get the words of this key from 1 on."""
        stream = self.running
        if type(stream) is tuple:
            agent, own, call = stream
            if not call:
                before = agent.counts.get(own ^ label, 0)
                agent.counts[own ^ label] = before + count
                return int(agent.key + own + label + before * GOLDEN) & MASK
            stream = self.running = Stream(agent.key + own + call * CALL)
        made = stream.made = stream.made or {}
        before = made.get(label, 0)
        made[label] = before + count
        return int(stream.key + label + before * GOLDEN) & MASK

    def of(self, label: int) -> Stream:
        """The run's one stream with this label."""
        if label not in self.named:
            self.named[label] = Stream(word(self.setup.key + label, 1))
        return self.named[label]

    def start_run(self) -> None:
        """Until `stop_run`, what has no stream of its own, such as a law of motion, shares one."""
        self.running = self.of(OTHER)

    def stop_run(self) -> None:
        self.running = self.setup

    def call(self, agent: Any, label: int, function: Callable[..., T], *arguments: Any) -> T:
        """Make the agent's next call with this label."""
        return self.using(next_call(agent, label), function, *arguments)

    def resume(self, agent: Any, label: int, function: Callable[..., T], *arguments: Any) -> T:
        """Call it with the agent's continuing stream of this label."""
        return self.using((agent, label, 0), function, *arguments)

    def using(self, stream: Any, function: Callable[..., T], *arguments: Any) -> T:
        outer, self.running = self.running, stream
        try:
            return function(*arguments)
        finally:
            self.running = outer


def next_call(agent: Any, label: int) -> tuple[Any, int, int]:
    number = agent.counts[label] = agent.counts.get(label, 0) + 1
    return agent, label, number
