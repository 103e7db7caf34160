"""Listening to a kernel. A run that nobody watches pays nothing for it."""

from collections.abc import Callable
from typing import Any, Protocol

from evsim.engine.kernel.kernel import Kernel
from evsim.engine.kernel.state import AgentState, OpenRecord, Rule


class Listener(Protocol):
    def leaving_instant(self) -> None: ...
    def born(self, agent: AgentState) -> None: ...
    def moved(self, agent: AgentState) -> None: ...
    def removed(self, agent: AgentState) -> None: ...
    def rested(self, agent: AgentState) -> None: ...
    def withdrawn(self, agent: AgentState) -> None: ...
    def progressed(self, activity: OpenRecord) -> None: ...
    def reassigned(self, rule: Rule) -> None: ...
    def posted(self, event: Any, tick: int) -> None: ...


def tap(kernel: Kernel, listener: Listener) -> None:
    """Wrap the methods of this one kernel's parts, so that each tells the listener afterwards."""
    ledger, clock = kernel.ledger, kernel.clock
    _after(ledger, "enter", listener.born)
    _after(ledger, "leave", listener.removed)
    _after(ledger, "start", listener.progressed)
    _after(ledger, "close", listener.progressed)
    _after(kernel.waiting, "join", listener.progressed)
    _after(kernel.waiting, "_reserve", listener.progressed)
    _after(kernel.waiting, "strike", listener.progressed)
    _after(kernel.matrix, "change", listener.reassigned)
    _after(kernel.matrix, "become", listener.moved)
    _after(kernel.definition, "move", listener.moved)
    _after(kernel, "_rest", listener.rested)
    _after(kernel.activation, "withdraw", listener.withdrawn)
    keep, post, move_to = ledger.keep, clock.post, clock.move_to

    def kept(*arguments: Any) -> OpenRecord:
        listener.progressed(hold := keep(*arguments))
        return hold

    def posting(event: Any, tick: int, *rest: Any) -> None:
        post(event, tick, *rest)
        listener.posted(event, tick)

    def moving(tick: int) -> None:
        listener.leaving_instant()
        move_to(tick)

    vars(ledger).update(keep=kept)
    vars(clock).update(post=posting, move_to=moving)


def _after(owner: object, name: str, tell: Callable[[Any], None]) -> None:
    method = getattr(owner, name)

    def told(subject: Any, *rest: Any) -> Any:
        result = method(subject, *rest)
        tell(subject)
        return result

    setattr(owner, name, told)
