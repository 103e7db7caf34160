"""The life of an interaction, from the decision to its outcome."""

from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

from evsim.engine.activation import END, Activation
from evsim.engine.clock import DEEP, Clock
from evsim.engine.definition import Definition
from evsim.engine.event import EventActivation
from evsim.engine.family import Family
from evsim.engine.history import History
from evsim.engine.ledger import Ledger
from evsim.engine.matrix import Matrix
from evsim.engine.randomness import Random, agent_salt, refuse_second_draw
from evsim.engine.rule import Rule
from evsim.engine.selection import Selection, context
from evsim.engine.settings import Settings
from evsim.engine.state import (
    ABORTED,
    CANCELLED,
    DONE,
    FAILED,
    FREE,
    INTERRUPTED,
    INTERRUPTING,
    OPEN,
    Activity,
    Group,
    State,
)
from evsim.engine.stepped import SteppedActivation
from evsim.engine.ticks import HORIZON
from evsim.engine.waiting import Waiting
from evsim.model.errors import add_context
from evsim.model.model import Model

T = TypeVar("T")

CONDITION = "A trigger, prerequisite, duration or patience"


class Pausing:
    """An error in the model's code never unwinds a kernel. It is put aside, the event is completed,
    and the run pauses to raise it. So the ledger is sound and the run can go on.
    """

    def __init__(self) -> None:
        self.paused = False
        self.error: BaseException | None = None

    def get_ready(self) -> None:
        """Setup is done."""

    def fail(self, error: BaseException) -> None:
        """Pause after this event, to raise the first error that it met."""
        self.paused = True
        if self.error is None:
            self.error = error

    def raise_error(self) -> None:
        error, self.error = self.error, None
        if error is not None:
            raise error


def note_deep_decision(clock: Clock, agent: Any, rule: Rule | None) -> BaseException | None:
    """Gives an error once time has plainly stopped."""
    family = agent.family.cls.__name__
    culprit = f"{rule.name} by {family}" if rule else f"{family} finding nothing to do (idle)"
    stuck = clock.count_deep(culprit)
    return stuck and add_context(stuck, f"last by {agent.agent!r}")


def _holds(test: Callable[..., Any], *arguments: Any) -> bool:
    return bool(test(*arguments))


class Kernel(Pausing):
    """Joins the three units and the ledger."""

    def __init__(self, model: Model, settings: Settings, world: Any) -> None:
        super().__init__()
        self.world = world
        self.clock = Clock(settings.step)
        self.random = Random(settings.seed)
        self.definition = Definition(model, settings.holding, self.clock, world)
        self.selection = Selection(self.clock, self.random, world)
        self.ledger = Ledger(self.clock, History(self.definition) if settings.trace else None)
        self.waiting = Waiting(self)
        self.matrix = Matrix(self)
        self.activation: Activation = (
            EventActivation(self, self.clock)
            if settings.step is None
            else SteppedActivation(self, self.clock)
        )
        self.effects_at_start = settings.effects == "start"
        self.current: Activity | None = None
        self._spawned = 0
        self._last_due = 0
        self._cut_short: deque[Activity] = deque()
        self._closing = False

    # What Activation calls.

    def decide(self, agent: State) -> None:
        if agent.family.preludes and not self._prepare(agent):
            return
        clock = self.clock
        clock.reading = CONDITION
        try:
            choice = self.selection.choose(agent)
        except BaseException as error:
            self.fail(error)
            choice = None
        clock.reading = None
        # There are only so many agents, so their first turns are no loop.
        suspect = clock.depth > DEEP and (agent.asked > 1 or agent.born == clock.tick)
        if suspect and (stuck := note_deep_decision(clock, agent, choice and choice[1][0])):
            self.fail(stuck)
        if choice is None:
            self._rest(agent)
            return
        way, (rule, target), tuples = choice
        activity = self.ledger.open(rule, agent)
        if way == FREE:
            self.start(activity, target)
        elif way == INTERRUPTING:
            assert target is not None
            self._preempt(activity, target)
        else:
            self.waiting.join(activity, [t for r, t in tuples if r is rule and t is not None])

    def finish(self, activity: Activity) -> None:
        """The interaction has run its course."""
        rule = activity.rule
        if not activity.applied:
            if rule.prerequisite and not self._recheck(
                rule.prerequisite, activity, activity.target
            ):
                self.close(activity, FAILED)
                return
            # Settled before the effect runs, so that it may remove its own participants.
            activity.outcome, activity.applied = DONE, True
            if rule.effect is not None:
                self._call(rule.effect, activity)
        self.close(activity, DONE)

    def conclude(self, activity: Activity) -> None:
        """For layers: a running interaction has run its course ahead of time."""
        activity.due = self.clock.tick
        self.finish(activity)
        self.activation.note_dead()

    # The steps of that life.

    def _prepare(self, agent: State) -> bool:
        """Call the family's preludes. False if they leave the agent with no decision to take."""
        family, clock = agent.family, self.clock
        for prelude in family.preludes:
            try:
                prelude(agent.agent, self.world)
            except BaseException as error:
                self.fail(add_context(error, context(None, agent, None, clock.tick)))
            if not agent.alive:
                return False
            if agent.family is not family:  # It has been asked again, as what it has become.
                culprit = f"{family.cls.__name__} becoming {agent.family.cls.__name__}"
                if clock.depth > DEEP and (stuck := clock.count_deep(culprit)):
                    self.fail(stuck)
                return False
        if agent.turn is not None:  # It was woken, and this is the decision that was asked for.
            self.activation.withdraw(agent)
        return agent.claim is None

    def start(self, activity: Activity, target: Any) -> None:
        rule = activity.rule
        span = rule.span
        if span is None or self.clock.tick + span > HORIZON:
            span = self.span(activity, target, rule.duration, "duration")
            if span is None:
                self.close(activity, CANCELLED)
                return
        self.ledger.start(activity, target)
        if target is not None and rule.holds:
            for held in target.members if rule.many else (target,):
                if held.turn is not None:
                    self.activation.withdraw(held)
        # Speed: ends that tie share one object, which the queue then compares by identity.
        if (due := self.clock.tick + span) == self._last_due:
            due = self._last_due
        activity.due = self._last_due = due
        self.activation.post((due, END, activity.id, activity))  # Speed: no call in between.
        if rule.begin is not None:
            self._call(rule.begin, activity)
        if self.effects_at_start and activity.outcome is OPEN:
            activity.applied = True
            if rule.effect is not None:
                self._call(rule.effect, activity)

    def close(self, activity: Activity, outcome: str) -> None:
        """End a wait, an interaction or a kept hold, and free whomever it holds."""
        rule, source, target = activity.rule, activity.source, activity.target
        activity.outcome = outcome
        if outcome is not DONE:
            self._abandon(activity)
        if self.definition.motion is not None:
            self.definition.motion.closing(activity)
        self.ledger.close(activity)
        if source.claim is activity:
            self.free(source)
        if activity.newborns is not None:
            for newborn in activity.newborns:
                if newborn.claim is activity:
                    self.free(newborn)
        if target is not None and target.claim is activity:
            if rule.keeps:
                self._let_go(activity, target, activity.released)
            else:  # Speed: the usual case spares itself a call.
                self.free(target)
        elif rule.many:
            for held in activity.reserved or activity.targets:
                if held.claim is activity:
                    self._let_go(activity, held, target is not None and held in target.released)

    def _let_go(self, activity: Activity, target: State, released: bool) -> None:
        keeps = activity.rule.keeps and activity.outcome is DONE and not activity.kept
        if keeps and activity.source.alive:
            hold = self.ledger.keep(activity, target)
            if released:
                self.close(hold, DONE)
        else:
            self.free(target)

    def _abandon(self, activity: Activity) -> None:
        progress, start, due = 0.0, activity.start, activity.due
        if activity.candidates is not None:
            self.waiting.leave(activity)
        elif start is not None and due is not None:
            progress = float(self.clock.tick - start) / float(due - start) if due > start else 1.0
            self.activation.note_dead()
        if activity.rule.abandon is not None and not activity.applied:
            self._call(activity.rule.abandon, activity, progress)
        if activity.rule.note_end is not None:
            activity.rule.note_end(activity.source.agent, activity.outcome)

    def free(self, agent: State) -> None:
        self.ledger.release(agent)
        if agent.waiters or agent.fresh:
            self.activation.offer(agent)
        if agent.levels:
            self.activation.ask(agent)

    def _rest(self, agent: State) -> None:
        try:
            if agent.levels and (idle := agent.agent.idle) is not None:
                self.activation.ask(agent, self.clock.span(idle, "idle"))
        except BaseException as error:
            self.fail(add_context(error, context(None, agent, None, self.clock.tick)))

    def _preempt(self, activity: Activity, target: State | Group) -> None:
        victims = target.members if isinstance(target, Group) else [target]
        for victim in victims:
            if activity.outcome is OPEN:
                self.interrupt(victim)
        # A victim's `abandon` may have moved, changed or removed any of them, or the row.
        if activity.outcome is OPEN:
            still = self.definition.has(activity.source, activity.rule)
            if still and all(victim.alive and self.fits(activity, victim) for victim in victims):
                self.start(activity, target)
            else:
                self.close(activity, CANCELLED)

    # What the world calls.

    def spawn(self, family: Family, x: float, y: float, values: dict[str, Any]) -> Any:
        instance = object.__new__(family.cls)
        id = self._spawned
        salt = agent_salt(self.random._tie_key, id)
        agent = instance._evsim = State(instance, family, id, x, y, self.clock.tick, salt)
        for name, value in values.items():
            setattr(instance, name, value)
        self._spawned += 1
        self.definition.add(agent)
        # Only an effect at the start leaves time in which to hold its newborns.
        parent = self.current
        if parent is not None and not (parent.applied and parent.outcome is OPEN):
            parent = None
        self.ledger.enter(agent, parent)
        self.waiting.announce(agent)
        if parent is None and family.levels:
            self.activation.ask(agent)
        return instance

    def remove(self, agent: State) -> None:
        involved = self.ledger.leave(agent)
        self.definition.discard(agent)
        agent.agent._evsim = agent.remains()
        if agent.turn is not None:
            self.activation.withdraw(agent)
        if agent.waiters:
            self.waiting.strike_off(agent)
        for activity in involved:
            if activity.outcome is OPEN and not activity.applied:
                self._cut(activity, DONE if activity.kept else ABORTED)
        self._close_cut()

    def interrupt(self, agent: State) -> None:
        claim = agent.claim
        if claim is not None and claim.outcome is OPEN and not claim.kept:
            self._cut(claim, INTERRUPTED)
            self._close_cut()

    def release(self, agent: State) -> None:
        claim = agent.claim
        if claim is not None and claim.target is agent:
            claim.released = True
            if claim.kept and claim.outcome is OPEN:
                self.close(claim, DONE)
        elif claim is not None and isinstance(claim.target, Group):
            claim.target.released[agent] = None

    def wake(self, agent: State) -> None:
        self.show(agent)
        if agent.claim is None and agent.levels:
            self.activation.ask(agent)

    def show(self, agent: State) -> None:
        """Show the agent to the waiters, now or when it comes free."""
        if agent.claim is None:
            self.waiting.announce(agent)
        else:
            agent.fresh = True

    def rouse(self, agent: State) -> None:
        """Ask an agent that has gained a row, if it was asleep."""
        if agent.claim is None and agent.turn is None and agent.levels:
            self.activation.ask(agent)

    def _cut(self, activity: Activity, outcome: str) -> None:
        activity.outcome = CANCELLED if activity.start is None else outcome
        self._cut_short.append(activity)

    def _close_cut(self) -> None:
        # An `abandon` may cut others in turn. They queue, or a long cascade would nest too deep.
        if self._cut_short and not self._closing:
            self._closing = True
            while self._cut_short:
                activity = self._cut_short.popleft()
                self.close(activity, activity.outcome)
            self._closing = False

    # Calls into the model.

    def fits(self, wait: Activity, target: State, with_trigger: bool = False) -> bool:
        """Whether the target is in reach of the source, and the conditions hold."""
        rule, random = wait.rule, self.random
        random._draw = refuse_second_draw
        near = self.consult(wait, target, self.definition.in_reach, rule, wait.source, target)
        random._draw = random._stream
        if near and with_trigger and rule.trigger:
            question = rule.trigger, wait.source.agent, target.agent, self.world
            near = self.consult(wait, target, _holds, *question)
        return bool(
            near and not (rule.prerequisite and not self._recheck(rule.prerequisite, wait, target))
        )

    def span(self, activity: Activity, target: Any, span: Any, what: str) -> int | None:
        """Draw a duration or a patience, in ticks. None if that fails."""
        clock = self.clock
        clock.reading = CONDITION
        try:
            if callable(span):
                span = span(activity.source.agent, target and target.agent, self.world)
            return clock.span(span, what)
        except BaseException as error:
            self._blame(error, activity, target)
            return None
        finally:
            clock.reading = None

    def consult(
        self, activity: Activity, target: Any, function: Callable[..., T], *arguments: Any
    ) -> T | None:
        """Call something that may ask the model a question. None if that fails."""
        self.clock.reading = CONDITION
        try:
            return function(*arguments)
        except BaseException as error:
            self._blame(error, activity, target)
            return None
        finally:
            self.clock.reading = None

    def _recheck(self, test: Callable[..., Any], activity: Activity, target: Any) -> bool:
        # Speed: `consult`, written out.
        self.clock.reading = CONDITION
        random = self.random
        random._draw = refuse_second_draw
        try:
            return bool(test(activity.source.agent, target and target.agent, self.world))
        except BaseException as error:
            self._blame(error, activity, target)
            return False
        finally:
            self.clock.reading = None
            random._draw = random._stream

    def _call(
        self, method: Callable[..., Any], activity: Activity, progress: float | None = None
    ) -> None:
        outer, self.current = self.current, activity
        target = activity.target
        try:
            if progress is None:
                method(activity.source.agent, target and target.agent, self.world)
            else:
                method(activity.source.agent, target and target.agent, self.world, progress)
        except BaseException as error:
            self._blame(error, activity, activity.target)
        self.current = outer

    def _blame(self, error: BaseException, activity: Activity, target: Any) -> None:
        where = context(activity.rule, activity.source, target, self.clock.tick)
        self.fail(add_context(error, where))
