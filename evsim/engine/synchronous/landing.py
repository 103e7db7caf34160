"""The end of a round: which writes win, and carrying them out."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from evsim.engine.kernel.calls import context
from evsim.engine.kernel.state import AgentState
from evsim.engine.synchronous.draft import Change, Draft
from evsim.model.errors import add_context

Writers = list[tuple[Draft, Change]]  # Of one agent, in the round's order.


class Landing:
    """Births go first, then fields and moves, then changes of family, and removals last.

    The last two may end interactions, whose `abandon` should find the rest in place.
    """

    def __init__(self, kernel: Any, drafts: list[Draft], lost: Counter[str]) -> None:
        self._kernel = kernel
        self._lost = lost
        self._writers: dict[AgentState, Writers] = {}
        for draft in sorted(drafts, key=lambda draft: draft.order):
            for state, change in draft.changes.items():
                self._writers.setdefault(state, []).append((draft, change))
        self._rates: list[tuple[Draft, Change, str]] = []
        self._becomes: list[tuple[Draft, Change, dict[str, Any]]] = []
        self._removals: Writers = []

    def land(self) -> None:
        in_order = [self._writers[s] for s in sorted(self._writers, key=lambda state: state.id)]
        for writers in in_order:
            draft, change = writers[0]
            if change.born:
                change.state.alive, change.state.died = True, None
                self._do(draft, self._kernel.admit, change.state, change.parent)
        for writers in in_order:
            self._do(writers[-1][0], self._settle, writers)
        for draft, change, values in self._becomes:
            if change.state.alive:
                become = self._kernel.changes.become
                self._do(draft, become, change.state, change.own.family, values)
        for draft, change, name in self._rates:
            if linear := change.state.family.fields.linear.get(name):
                self._do(draft, linear.set_rate, change.agent, change.rates[name])
        for draft, change in self._removals:
            if change.state.alive:
                self._do(draft, self._kernel.remove, change.state)

    def _settle(self, writers: Writers) -> None:
        state, agent = writers[0][1].state, writers[0][1].agent
        name = state.family.cls.__name__
        if removal := self._last([w for w in writers if w[1].removed], f"the removal of {name}"):
            self._removals.append(removal)
            writers = [removal]  # What its remover wrote, such as a cause of death, still lands.
        becoming = [w for w in writers if w[1].become is not None]
        become = self._last(becoming, f"the family of {name}")
        fields: dict[str, Any] = {}
        for writer in writers:
            writes = writer[1].writes()
            if writer is become and writer[1].become:
                writes = {f: writer[1].become[f] for f in writer[1].given} | writes
            for field in writes.keys() & fields.keys():
                self._lost[f"{name}.{field}"] += 1
            fields |= writes
        if become:
            values, known = (become[1].become or {}) | fields, become[1].own.family.fields.names
            self._becomes.append((*become, {f: v for f, v in values.items() if f in known}))
        for field, value in fields.items():
            if field in state.family.fields.linear:
                setattr(agent, field, value)
            else:
                vars(agent)[field] = value
        for field in dict.fromkeys(field for _, change in writers for field in change.rates):
            setting = [w for w in writers if field in w[1].rates]
            if last := self._last(setting, f"the rate of {name}.{field}"):
                self._rates.append((*last, field))
        if move := self._last([w for w in writers if w[1].moved], f"the position of {name}"):
            self._kernel.population.move(state, move[1].own.x, move[1].own.y)

    def _last(self, writers: Writers, what: str) -> tuple[Draft, Change] | None:
        if len(writers) > 1:
            self._lost[what] += len(writers) - 1
        return writers[-1] if writers else None

    def _do(self, draft: Draft, action: Callable[..., object], *arguments: Any) -> None:
        """As part of the interaction that asked for it."""
        kernel, record = self._kernel, draft.record
        kernel.calls.current, kernel.calls.caller = record, draft.caller
        try:
            action(*arguments)
        except BaseException as error:
            if record is not None:
                where = context(record.rule, record.source, record.target, kernel.clock.tick)
                add_context(error, where)
            kernel.errors.fail(error)
        kernel.calls.current = None
