"""Which stream `world.random` draws from: that of whatever is running.

Whatever has the same label under one stream or one agent shares a count. So two that happen to have
one name take turns, and never get the same numbers.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from evsim.engine.randomness.keys import CALL, GOLDEN, OTHER, label_of, uniform, word
from evsim.native import i64

T = TypeVar("T")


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
        stream = self.running
        if not isinstance(stream, Stream):
            agent, label, call = stream
            if not call:
                return uniform(_key_of(agent, label, 0), _count(agent.counts, label, 1) + 1)
            stream = self.running = Stream(_key_of(agent, label, call))
        own: Stream = stream
        own.drawn += 1
        return uniform(own.key, own.drawn)

    def new_key(self, label: int) -> int:
        """For an agent, a timer or a process that the running stream makes."""
        return word(self.new_keys(label, 1), 1)

    def new_keys(self, label: int, count: int) -> i64:
        """The same for several, which get the words of this key from 1 on."""
        stream = self.running
        if not isinstance(stream, Stream):
            agent, own, call = stream
            if not call:
                before: i64 = _count(agent.counts, own ^ label, count)
                return _key_of(agent, own, 0) + label + before * GOLDEN
            stream = self.running = Stream(_key_of(agent, own, call))
        maker: Stream = stream
        if maker.made is None:
            maker.made = {}
        key: i64 = maker.key
        before = _count(maker.made, label, count)
        return key + label + before * GOLDEN

    def of(self, label: int) -> Stream:
        """The run's one stream with this label."""
        if label not in self.named:
            key: i64 = self.setup.key
            self.named[label] = Stream(word(key + label, 1))
        return self.named[label]

    def start_run(self) -> None:
        """Until `stop_run`, what has no stream of its own, such as a law of motion, shares one."""
        self.running = self.of(OTHER)

    def stop_run(self) -> None:
        self.running = self.setup

    def call(self, agent: Any, label: Any, function: Callable[..., T], *arguments: Any) -> T:
        """Make the agent's next call with this label."""
        return self.using(next_call(agent, label), function, *arguments)

    def resume(self, agent: Any, label: Any, function: Callable[..., T], *arguments: Any) -> T:
        """Call it with the agent's continuing stream of this label."""
        return self.using((agent, label, 0), function, *arguments)

    def using(self, stream: Any, function: Callable[..., T], *arguments: Any) -> T:
        outer, self.running = self.running, stream
        try:
            return function(*arguments)
        finally:
            self.running = outer


def next_call(agent: Any, label: Any) -> Any:
    """Speed: mypyc would make a new object of a label or a tuple with a type at each use."""
    counts = agent.counts
    number = counts[label] = counts.get(label, 0) + 1
    return agent, label, number


def _count(counts: Any, label: Any, more: int) -> int:
    """Add to a count, and give what it was."""
    before: int = counts.get(label, 0)
    counts[label] = before + more
    return before


def _key_of(agent: Any, label: i64, call: i64) -> i64:
    key: i64 = agent.key
    return key + label + call * CALL
