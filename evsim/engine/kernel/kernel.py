"""The life of an interaction, from the decision to its outcome."""

from collections import deque
from typing import Any

from evsim.engine.changes import Changes
from evsim.engine.history.history import History
from evsim.engine.kernel.activation import Activation, Handler, Try
from evsim.engine.kernel.calls import CONDITION, Calls, Errors, context
from evsim.engine.kernel.definition import Definition
from evsim.engine.kernel.duty import Duty
from evsim.engine.kernel.in_rounds import ActivationInRounds
from evsim.engine.kernel.ledger import Ledger
from evsim.engine.kernel.policies import Policies
from evsim.engine.kernel.queueing import Queueing
from evsim.engine.kernel.rankings import Rankings
from evsim.engine.kernel.rates import Rates
from evsim.engine.kernel.schedule import Order, exponential_ticks
from evsim.engine.kernel.selection import Selection, access
from evsim.engine.kernel.state import (
    FREE,
    INTERRUPTING,
    AgentState,
    Choice,
    Family,
    OpenRecord,
    Option,
    Rule,
    Targets,
)
from evsim.engine.kernel.supply import Supply
from evsim.engine.kernel.totals import ABORTED, CANCELLED, DONE, FAILED, INTERRUPTED, OPEN
from evsim.engine.kernel.waiting import Lifecycle, Waiting
from evsim.engine.layers import DecisionNotes, Observer
from evsim.engine.matrix import Matrix
from evsim.engine.population import Population
from evsim.engine.processes.environment import Environment
from evsim.engine.processes.firing import run_process
from evsim.engine.processes.updates import Updates
from evsim.engine.randomness.keys import IDLE, PREPARATION
from evsim.engine.randomness.stream import Random
from evsim.engine.randomness.streams import Streams
from evsim.engine.settings import Settings
from evsim.engine.synchronous.rounds import Rounds
from evsim.engine.time.clock import DEEP, Clock
from evsim.engine.time.ticks import HORIZON
from evsim.model.errors import add_context
from evsim.model.model import Model
from evsim.model.row import Update
from evsim.space.grid import BY_ID


def note_deep_decision(clock: Clock, agent: Any, rule: Rule | None) -> BaseException | None:
    """Gives an error once time has plainly stopped."""
    family = agent.family.cls.__name__
    culprit = f"{rule.name} by {family}" if rule else f"{family} finding nothing to do (idle)"
    stuck = clock.count_deep(culprit)
    return None if stuck is None else add_context(stuck, f"last by {agent.agent!r}")


def _targets_of(rule: Rule, options: list[Option]) -> list[AgentState]:
    return [target for each, target in options if each is rule and target is not None]


def _still_fits(record: OpenRecord, left: set[type]) -> bool:
    """Whether its targets are in the row's families, now that one has left those."""
    places = record.rule.places
    if places is None:
        return record.rule.target not in left
    return all(each in a.family.classes for each, a in zip(places, record.targets, strict=True))


class Kernel(Handler, Lifecycle):
    """Joins the three units and the ledger."""

    # Speed: without them, Python looks up the attributes of so large an object the slow way.
    __slots__ = (  # noqa: RUF023
        "world", "settings", "observers", "errors", "clock", "streams", "env", "random", "calls",
        "matrix", "population", "ledger", "definition", "rankings", "supply", "selection", "order",
        "activation", "waiting", "queueing", "duty", "rates", "changes", "rounds", "updates",
        "spawned", "_poisson", "_effects_at_start", "_cut_short", "_closing",
    )  # fmt: skip

    def __init__(self, settings: Settings, world: Any) -> None:
        self.world = world
        self.settings = settings
        self.observers: list[Observer] = []
        self.errors = errors = Errors()
        self.clock = clock = Clock(settings.step, self.observers)
        self.streams = streams = Streams(settings.seed)
        self.env = Environment(clock, streams)
        self.random = random = Random(streams.draw)
        self.calls = calls = Calls(clock, random, streams, errors, world)
        self.matrix = Matrix(self, clock, settings.holding)
        self.population = population = Population(self.matrix, clock, streams, world)
        self.ledger = Ledger(
            clock, History(self.matrix) if settings.trace else None, self.observers
        )
        self.ledger.shared_is_use = settings.shared_is_use
        policies = Policies(streams, population.distances_to_rank, world)
        self.definition = definition = Definition(population, calls, streams, clock, world)
        self.rankings = rankings = Rankings(population)
        self.supply = supply = Supply(
            self.matrix, population, rankings, definition, policies, self.ledger, calls
        )
        self.selection = Selection(definition, policies, supply, streams, clock)
        engine = ActivationInRounds if settings.schedule == "synchronous" else Activation
        self.order = Order(settings.schedule)
        self.activation: Activation = engine(self, clock, errors, self.observers, self.order)
        self.waiting = Waiting(
            self, definition, policies, self.activation, self.ledger, rankings, population, calls
        )
        self.queueing = Queueing(
            self, self.waiting, supply, rankings, self.activation, self.ledger, calls
        )
        self.duty = Duty(self, self.waiting, self.activation, self.ledger, self.matrix)
        self.rates = Rates(self)
        self.changes = Changes(self)
        self.rounds = Rounds(self)
        if isinstance(self.activation, ActivationInRounds):
            self.activation.rounds = self.rounds
        self.updates = Updates(self, self.order, self.rounds)
        self._poisson = settings.schedule == "poisson"
        self.spawned = 0
        self._effects_at_start = settings.effects == "start"
        self._cut_short: deque[OpenRecord] = deque()
        self._closing = False

    def install(self, model: Model) -> None:
        """Take up the model's rows and its space."""
        self.matrix.install(model)
        space = model.space
        self.population.take_space(space, None if space is None else space._evsim_motion(self))
        self.follow_rates()

    def follow_rates(self) -> None:
        """Once the matrix and the space are there."""
        self.matrix.on_new_rule = self.rates.add
        for rule in self.matrix.rules:
            self.rates.add(rule)

    def get_ready(self) -> None:
        """Called after setup, when a compiled kernel makes its code."""

    # What Activation calls.

    def decide(self, agent: AgentState) -> None:
        if agent.family.before_decision and not self._prepare(agent):
            return
        clock, stream = self.clock, self.streams.running
        clock.reading = CONDITION
        try:
            choice = self._observe(agent) if self.observers else self.selection.choose(agent, None)
        except BaseException as error:
            self.errors.fail(error)
            choice = None
        clock.reading = None
        self.streams.running = stream
        # There are only so many agents, so their first turns are no loop.
        if (
            clock.depth > DEEP
            and (agent.asked > 1 or agent.born == clock.tick)
            and (stuck := note_deep_decision(clock, agent, choice[1] if choice else None))
        ):
            self.errors.fail(stuck)
        if choice is None:
            self._rest(agent)
            return
        way, rule, target, options = choice
        if agent.free_wait is not None:
            if agent.free_wait.rule is rule:
                found = _targets_of(rule, options) if options else [target]
                if not self.waiting.go_on(agent.free_wait, found):
                    self._rest(agent)
                return
            self.end_free_wait(agent)
        record = self.ledger.open(rule, agent)
        if rule.queue is not None:
            self.queueing.enter(record, way, target)
        elif way == FREE:
            self.start(record, target)
            return
        elif way == INTERRUPTING:
            self._interrupt_for(record, target)
        else:
            self.waiting.join(record, _targets_of(rule, options))
        self._close_cut()

    def finish(self, record: OpenRecord) -> None:
        """The interaction has run its course."""
        rule = record.rule
        if not record.applied:
            test, arrived = rule.prerequisite, rule.has_arrived
            if (arrived is not None and not arrived(record, self.world)) or (
                test is not None and not self.calls.recheck(test, record, record.target)
            ):
                self.close(record, FAILED)
                return
            # Settled before the effect runs, so that it may remove its own participants.
            record.outcome, record.applied = DONE, True
            if rule.effect is not None:
                self.calls.act(rule.effect, "effect", record)
        self.close(record, DONE)

    def try_rates(self, due: Try | None) -> None:
        self.rates.run(due)

    def offer(self, agent: AgentState) -> None:
        if agent.family.queued_for:
            self.queueing.offer(agent)
        else:
            self.waiting.show(agent)
            self.waiting.serve(agent, None)
        self._close_cut()

    def review(self, wait: OpenRecord) -> None:
        if wait.request is None:
            self.waiting.review(wait)
        else:
            self.queueing.review(wait)
        self._close_cut()

    def run_process(self) -> None:
        self.calls.caller = self.clock.queue[0][3]
        run_process(self.env, self.clock, self.errors)
        self.calls.caller = None

    # The steps of that life.

    def come_up(
        self, rule: Rule, source: AgentState, target: AgentState | None, rate: float
    ) -> None:
        """A tuple of a row with a rate starts, if it can."""
        if not (rule.instant or source.claim is None):
            return
        if not self.definition.conditions_hold(rule, source, target):
            return
        way = FREE if target is None else access(rule, source, target, self.clock.tick)
        if way > INTERRUPTING:
            rule.totals.dropped += 1
            return
        for observer in self.observers:
            observer.came_up(rule, source, target, rate)
        record = self.ledger.open(rule, source)
        if rule.instant:
            self._happen(record, target)
            return
        if source.next_decision is not None:
            self.activation.cancel_decision(source)
        self.end_free_wait(source)
        if way == FREE:
            self.start(record, target)
        else:
            self._interrupt_for(record, target)
        self._close_cut()

    def start(self, record: OpenRecord, target: Any) -> None:
        rule, request = record.rule, record.request
        ticks, begin = rule.fixed_duration, rule.begin
        if request is not None and request.resumes is not None:
            ticks, begin = request.left, None
            rule.totals.resumed += 1
        elif self._poisson and ticks is not None:
            label = rule.labels["duration"]
            ticks = self.streams.call(record.source, label, exponential_ticks, self.random, ticks)
        if ticks is None or (due := self.clock.tick + ticks) > HORIZON:
            ticks = self.calls.ticks(record, target, rule.duration, "duration")
            if ticks is None:
                self.close(record, CANCELLED)
                self._close_cut()
                return
            due = self.clock.tick + ticks
        self.ledger.start(record, target)
        if target is not None and rule.holds:
            if rule.many:
                for held in target.members:
                    self._stop(held)
            else:
                self._stop(target)
        record.due = due
        self.activation.agenda.add_end(due, record)
        if rule.interruptible and self.rankings.made:  # Speed: only queues make any.
            self.rankings.note(record.source)
            for each in record.targets:
                self.rankings.note(each)
        # The free waits that this start has ended. Their `abandon` may interrupt it, and one that
        # then goes on must have begun.
        if self._cut_short and not rule.rejoins:
            self._close_cut()
        if begin is not None and record.outcome is OPEN:
            self.calls.act(begin, "begin", record)
        if self._cut_short and rule.rejoins:
            self._close_cut()
        at_once = self._effects_at_start and rule.has_arrived is None
        if at_once and record.outcome is OPEN and not record.applied:
            record.applied = True
            if rule.effect is not None:
                self.calls.act(rule.effect, "effect", record)

    def finish_early(self, record: OpenRecord) -> None:
        """For layers: a running interaction has run its course ahead of time."""
        record.due = self.clock.tick
        self.finish(record)
        self.activation.note_dead()

    def close(self, record: OpenRecord, outcome: str) -> None:
        """End a wait, an interaction or a kept hold, and free whomever it holds."""
        rule, source, target = record.rule, record.source, record.target
        record.outcome = outcome
        if outcome is not DONE:
            self._abandon(record)
        if self.population.motion is not None:
            self.population.motion.closing(record)
        self.ledger.close(record)
        if source.claim is record:
            self.free(source)
        if record.newborns is not None:
            for newborn in record.newborns:
                if newborn.claim is record:
                    self.free(newborn)
        if rule.many and not record.kept:
            for held in record.reserved or record.targets:
                if held.claim is record:
                    self._let_go(record, held, target is not None and held in target.released)
        elif target is not None and target.claim is record:
            if rule.keeps:
                self._let_go(record, target, record.released)
            else:  # Speed: the usual case spares itself a call.
                self.free(target)
        if rule.ended is not None and not record.kept:
            request = record.request
            if request is None or not request.rejoins:
                self.calls.act(rule.ended, "ended", record)

    def free(self, agent: AgentState) -> None:
        self.ledger.release(agent)
        if agent.off is not None:
            self.duty.begin_spell(agent)
            return
        if (
            (agent.family.queued_for and self.queueing.came_free(agent))
            or agent.waiters
            or agent.unannounced
        ):
            self.activation.offer(agent)
        if agent.levels:
            self.activation.ask(agent)

    def end_free_wait(self, agent: AgentState) -> None:
        """It is being claimed. The wait's `abandon` is put off until the ledger is whole."""
        if (wait := agent.free_wait) is not None:
            agent.free_wait = None
            self._cut(wait, CANCELLED)

    def is_wanted_ahead(self, agent: AgentState, rank: int) -> bool:
        return self.queueing.is_wanted_ahead(agent, rank)

    def _stop(self, held: AgentState) -> None:
        if held.next_decision is not None:
            self.activation.cancel_decision(held)
        if held.free_wait is not None:
            self.end_free_wait(held)

    def _prepare(self, agent: AgentState) -> bool:
        """Call the layers' `before_decision`. False if that leaves no decision to take."""
        family, clock, streams = agent.family, self.clock, self.streams
        for prepare in family.before_decision:
            self.calls.caller = agent
            stream, streams.running = streams.running, agent.next_call(PREPARATION)
            try:
                prepare(agent.agent, self.world)
            except BaseException as error:
                self.errors.fail(add_context(error, context(None, agent, None, clock.tick)))
            self.calls.caller, streams.running = None, stream
            if not agent.alive:
                return False
            if agent.family is not family:  # It has been asked again, as what it has become.
                culprit = f"{family.cls.__name__} becoming {agent.family.cls.__name__}"
                if clock.depth > DEEP and (stuck := clock.count_deep(culprit)):
                    self.errors.fail(stuck)
                return False
        if agent.next_decision is not None:  # It was woken, and this is that decision.
            self.activation.cancel_decision(agent)
        return agent.claim is None

    def _observe(self, agent: AgentState) -> Choice | None:
        wanting = [observer for observer in self.observers if observer.wants_decision(agent)]
        if not wanting:
            return self.selection.choose(agent, None)
        notes = DecisionNotes()
        choice = self.selection.choose(agent, notes)
        for observer in wanting:
            observer.decided(agent, choice, notes)
        return choice

    def _rest(self, agent: AgentState) -> None:
        if agent.free_wait is None:
            self.waiting.join_if_nobody(agent)
        stream, self.streams.running = self.streams.running, (agent, IDLE, 0)
        try:
            if agent.levels and agent.alive and (idle := agent.agent.idle) is not None:
                ticks = self.clock.span(idle, "idle")
                if self._poisson and not isinstance(agent.family.cls.idle, property):
                    ticks = exponential_ticks(self.random, ticks)
                self.activation.ask(agent, ticks)
        except BaseException as error:
            self.errors.fail(add_context(error, context(None, agent, None, self.clock.tick)))
        self.streams.running = stream
        for observer in self.observers:
            observer.rested(agent)

    def _happen(self, record: OpenRecord, target: AgentState | None) -> None:
        """The whole life of an instantaneous interaction."""
        rule = record.rule
        record.due = self.clock.tick
        self.ledger.start(record, target)
        if rule.begin is not None:
            self.calls.act(rule.begin, "begin", record)
        if record.outcome is not OPEN:
            return
        if not record.source.alive:
            self.close(record, ABORTED)
            return
        record.outcome, record.applied = DONE, True
        if rule.effect is not None:
            self.calls.act(rule.effect, "effect", record)
        self.close(record, DONE)

    def _interrupt_for(self, record: OpenRecord, target: Any) -> None:
        victims = target.members if isinstance(target, Targets) else [target]
        for victim in victims:
            if record.outcome is OPEN:
                self.interrupt(victim)
        # A victim's `abandon` may have moved, changed or removed any of them, or the row.
        if record.outcome is OPEN:
            possible = self.definition.still_possible
            if self.matrix.has(record.source, record.rule) and all(
                victim.alive and victim.off is None and possible(record, victim)
                for victim in victims
            ):
                self.start(record, target)
            else:
                self.close(record, CANCELLED)

    def _let_go(self, record: OpenRecord, target: AgentState, released: bool) -> None:
        if record.rule.keeps and record.outcome is DONE and not record.kept and record.source.alive:
            hold = self.ledger.keep(record, target)
            if released:
                self.close(hold, DONE)
        else:
            self.free(target)

    def _abandon(self, record: OpenRecord) -> None:
        rule, request = record.rule, record.request
        if record.candidates is not None:
            self.waiting.leave(record)
        elif record.start is not None:
            self.activation.note_dead()
        if request is not None and request.rejoins and (record.source.alive or record.applied):
            self.queueing.rejoin(record)
            return
        if rule.abandon is not None and not record.applied:
            self.calls.act(rule.abandon, "abandon", record, record.progress(self.clock.tick))
        if rule.hooks.ended_early is not None:
            rule.hooks.ended_early(record.source.agent, record.outcome)

    # What the world calls.

    def check_function(self, function: Any) -> None:
        """Only a compiled kernel has functions of timers and updates to refuse."""

    def check_update(self, update: Update) -> None:
        """The same for an update itself."""

    def spawn(self, family: Family, x: float, y: float, values: dict[str, Any]) -> Any:
        if self.clock.open_round is not None:
            return self.rounds.spawn(family, x, y, values)
        agent = self.new_agent(family, x, y, values)
        self.admit(agent, self.parent())
        return agent.agent

    def new_agent(self, family: Family, x: float, y: float, values: dict[str, Any]) -> AgentState:
        instance, id = object.__new__(family.cls), self.spawned
        key = self.streams.new_key(family.label)
        agent = instance._evsim = AgentState(instance, family, id, x, y, self.clock.tick, key)
        for name, value in values.items():
            setattr(instance, name, value)
        self.spawned += 1
        return agent

    def parent(self) -> OpenRecord | None:
        """Only an effect at the start leaves time in which to hold its newborns."""
        record = self.calls.current
        return record if record is not None and record.applied else None

    def admit(self, agent: AgentState, parent: OpenRecord | None) -> None:
        """Make a new agent part of the run."""
        if parent is not None and parent.outcome is not OPEN:
            parent = None
        self.population.add(agent)
        self.meet(agent)
        self.ledger.enter(agent, parent)
        self.waiting.announce(agent)
        if parent is None and agent.family.levels:
            self.activation.ask(agent)

    def meet(self, agent: AgentState) -> None:
        """Tell the schedule of a new member of a family."""
        if self.order.by_family:
            self.order.meet(agent.family)
            self.activation.reorder(agent)
        elif self._poisson:
            self.updates.meet(agent.agent)

    def remove(self, agent: AgentState) -> None:
        claim = agent.claim
        if self._effects_at_start and self.calls.current is not None:
            self.ledger.tallies.removed_in(self.calls.current, agent, self.clock.tick)
        involved = self.ledger.leave(agent)
        self.population.discard(agent)
        agent.agent._evsim = agent.after_removal()
        if agent.next_decision is not None:
            self.activation.cancel_decision(agent)
        if agent.waiters:
            for wait in [*agent.waiters]:
                self.waiting.drop_candidate(wait, agent)
        if claim is not None and claim.reserved and agent in claim.reserved:
            self.waiting.unreserve(claim, agent)
        for record in involved:
            if record.outcome is OPEN and not record.applied:
                self._cut(record, DONE if record.kept or record.rule.off_duty else ABORTED)
        self._close_cut()

    def abort_unfit(self, agent: AgentState, before: Family) -> None:
        """After a change of family, end what it had a part in as a member of one that it left."""
        involved = [record for record in agent.shared_in or () if self._is_to_come(record)]
        if agent.claim is not None and self._is_to_come(agent.claim):
            involved.append(agent.claim)
        if involved:
            left = before.classes - agent.family.classes
            for record in sorted(involved, key=BY_ID):
                if record.source is agent:
                    if self.matrix.resolve(record.rule.row.source) in left:
                        self._cut(record, ABORTED)
                elif agent in record.targets and not _still_fits(record, left):
                    self._cut(record, ABORTED)
        self._close_cut()

    def _is_to_come(self, record: OpenRecord) -> bool:
        """Whether it is running, and has its effect ahead of it."""
        is_running = record.outcome is OPEN and record.start is not None and not record.kept
        return is_running and not record.applied and record is not self.calls.current

    def interrupt(self, agent: AgentState) -> None:
        claim = agent.claim or agent.free_wait
        if claim is None or claim.kept or claim.rule.off_duty:
            return
        request = claim.request
        if request is not None and agent in (claim.reserved or ()):
            self.waiting.unreserve(claim, agent)
        elif claim.outcome is OPEN:
            if request is not None:
                request.rejoins = claim.rule.rejoins and agent in claim.targets
            self._cut(claim, INTERRUPTED)
            self._close_cut()
        elif request is not None and agent is claim.source:
            request.rejoins = False  # It has lost a target, and has yet to be closed.

    def off_duty(self, agent: AgentState, reason: str, interrupt: bool) -> None:
        self.duty.go_off(agent, reason, interrupt)
        self._close_cut()

    def on_duty(self, agent: AgentState, reason: str) -> None:
        if self.duty.come_on(agent, reason):
            self._show_to_queues(agent)
            if agent.waiters:  # Some may share it.
                self.activation.offer(agent)

    def release(self, agent: AgentState) -> None:
        claim = agent.claim
        if claim is not None and claim.target is agent:
            claim.released = True
            if claim.kept and claim.outcome is OPEN:
                self.close(claim, DONE)
        elif claim is not None and isinstance(claim.target, Targets):
            claim.target.released[agent] = None

    def wake(self, agent: AgentState) -> None:
        self.announce(agent)
        claim = agent.claim
        if claim is None and agent.levels:
            self.activation.ask(agent)
        elif claim is not None and claim.request is not None and claim.candidates is not None:
            self.waiting.review_soon(claim)

    def announce(self, agent: AgentState) -> None:
        """Show the agent to the waiters, now or when it comes free."""
        claim = agent.claim
        if claim is None:
            self.waiting.announce(agent)
            return
        agent.unannounced = True
        if agent in (claim.reserved or ()) and self.queueing.wanted(agent):
            self.waiting.unreserve(claim, agent)  # It may now fit an earlier waiter.
        else:
            self._show_to_queues(agent)

    def _show_to_queues(self, agent: AgentState) -> None:
        """Though it is held: some rows share their targets, and some pre-empt."""
        self.rankings.note(agent)
        if self.queueing.wanted(agent):
            self.activation.offer(agent)

    def ask_if_asleep(self, agent: AgentState) -> None:
        """For an agent that has gained a row: ask it, unless it is busy or already due."""
        if agent.claim is None and agent.next_decision is None and agent.levels:
            self.activation.ask(agent)

    def _cut(self, record: OpenRecord, outcome: str) -> None:
        record.outcome = CANCELLED if record.start is None else outcome
        self._cut_short.append(record)

    def _close_cut(self) -> None:
        # An `abandon` may cut others in turn. They queue, or a long cascade would nest too deep.
        if self._cut_short and not self._closing:
            self._closing = True
            while self._cut_short:
                record = self._cut_short.popleft()
                self.close(record, record.outcome)
            self._closing = False
