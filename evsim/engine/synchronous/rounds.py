"""A round: each interaction or update writes a draft, and all the drafts land at its end."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from evsim.engine.kernel.state import AgentState, Family, OpenRecord
from evsim.engine.randomness.keys import tie_order
from evsim.engine.synchronous.draft import Draft
from evsim.engine.synchronous.intercept import intercepting
from evsim.engine.synchronous.landing import Landing
from evsim.engine.synchronous.variables import variables_read
from evsim.engine.synchronous.watch import Watch
from evsim.engine.time.ticks import show
from evsim.model.agent import Agent
from evsim.model.errors import ModelError, add_context


class Rounds:
    """While one of its rounds is open it is `clock.open_round`, and the world hands it changes."""

    def __init__(self, kernel: Any) -> None:
        self.lost: Counter[str] = Counter()  # Writes that lost to another, by what was written.
        self.draft: Any = None  # The one that is shown.
        self.unread: set[str] = set()  # The world's attributes that this round has not read.
        self._kernel = kernel
        self._drafts: dict[object, Draft] = {}
        self._watch: Watch | None = None

    def run(self, work: Callable[[], object]) -> None:
        """Do that as one round."""
        kernel = self._kernel
        if self._refuses_a_layer():
            return
        with intercepting(kernel.world) as self.unread:
            kernel.clock.open_round = self
            try:
                work()
            finally:
                kernel.clock.open_round = None
        self._land()

    def act(self, record: OpenRecord, method: Callable[..., Any], *arguments: Any) -> None:
        """Call `begin`, `effect` or `abandon`. Those of one record share a draft."""
        if self._watch is None:
            rules = self._kernel.matrix.rules
            self._start_watch([f for r in rules for f in (r.interaction, r.row.rate, r.row.choose)])
        if record not in self._drafts:
            order = tie_order(record.source.key, self._kernel.clock.tick)
            self._drafts[record] = Draft(self._kernel, record, order)
        self._write(self._drafts[record], method, arguments)

    def update(self, perform: Callable[..., Any], action: Any, *arguments: Any) -> Any:
        """Call one agent's update."""
        if self._watch is None:
            self._start_watch([action])
        draft = Draft(self._kernel, None, len(self._drafts))
        self._drafts[draft] = draft
        return self._write(draft, perform, (action, *arguments))

    def spawn(self, family: Family, x: float, y: float, values: dict[str, Any]) -> Any:
        kernel = self._kernel
        kernel.clock.open_round = None  # Nobody else can see its first values.
        try:
            state = kernel.new_agent(family, x, y, values)
        finally:
            kernel.clock.open_round = self
        self.draft.add(state, kernel.parent())
        return state.agent

    def claim(self, action: Callable[[AgentState], None], state: AgentState) -> None:
        """Wake, interrupt or release at once, in the world as the round found it."""
        draft = self.draft
        draft.hide()
        self.draft = None
        try:
            if state.alive:  # A newborn has no claim yet, and will be asked anyway.
                action(state)
        finally:
            self.draft = draft
            draft.show()

    def _start_watch(self, actions: list[Any]) -> None:
        """Speed: only at the first draft, as many rounds have none."""
        world, families = self._kernel.world, self._kernel.matrix.families
        variables = variables_read(actions, [family.cls for family in families], type(world))
        self._watch = Watch(world, world.agents(Agent), variables)

    def _write(self, draft: Draft, method: Callable[..., Any], arguments: Any) -> Any:
        kernel = self._kernel
        self.draft = draft
        draft.show()
        try:
            return method(*arguments)
        finally:
            draft.hide()
            self.draft, draft.caller = None, kernel.calls.caller

    def _land(self) -> None:
        kernel, watch, drafts = self._kernel, self._watch, [*self._drafts.values()]
        self._watch, self._drafts = None, {}
        if watch is None:
            return
        try:
            watch.check(self.unread)
        except ModelError as error:
            kernel.errors.fail(add_context(error, f"at time {show(kernel.clock.tick)}"))
        kernel.matrix.family(Agent).in_order()  # A checkpoint takes this order as it is.
        Landing(kernel, drafts, self.lost).land()

    def _refuses_a_layer(self) -> bool:
        """A layer keeps state of its own, which no draft holds."""
        kernel = self._kernel
        population, what = kernel.population, None
        follows = population.motion is not None or population.tracker is not None
        if follows or kernel.settings.schedule == "synchronous":
            layered = [f for f in kernel.matrix.families if f.hooks and f.members]
            if layered:
                declared = layered[-1].hooks[0].not_compiled
                what = layered[-1].cls.__name__ + (f" ({declared.what})" if declared else "")
        if what is None and population.motion is not None:
            what = "bodies"
        if what is not None:
            kernel.errors.fail(
                ModelError(
                    f"A synchronous round cannot hold back the changes of {what}. Use another "
                    "schedule, and no update with synchronous=True."
                )
            )
        return what is not None
