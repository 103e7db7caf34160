"""Asking a random question again with the numbers that it drew at the decision."""

from evsim.engine.kernel.state import AgentState
from evsim.engine.randomness.keys import AGAIN


class Repeatable:
    """Stands in for the stream, and keeps what is drawn until the source's next decision.

    Each `part` of the `question` has its own numbers, so that one that is skipped disturbs none.
    `again` hands out those that are kept, and new ones only when they run out.
    """

    __slots__ = ("_again", "_key", "_question", "_source", "_used", "part")

    def __init__(self, source: AgentState, question: object, again: bool) -> None:
        self._source, self._question, self._again = source, question, again
        self.part = self._used = 0
        self._key: object = None

    def draw(self) -> float:
        source, key = self._source, (self._question, self.part)
        if source.draws is None or source.draws[0] != (source.asked_at, source.asked):
            source.draws = (source.asked_at, source.asked), {}
        numbers = source.draws[1].setdefault(key, [])
        if key != self._key:
            self._key, self._used = key, 0
            if not self._again:
                numbers.clear()
        if self._used == len(numbers):
            streams = source.family.kernel.streams
            again = self._again  # A second check is no call, and has no stream of its own.
            numbers.append(streams.resume(source, AGAIN, streams.draw) if again else streams.draw())
        self._used += 1
        return numbers[self._used - 1]
