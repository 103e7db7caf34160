"""The rules of queues and duty, checked by brute force on a run of `queue_chaos`.

The kernel says only when to look. What is seen comes from `world` and the trace.
"""

from collections import Counter, defaultdict
from itertools import pairwise
from math import inf, isclose

from evsim import INTERRUPT, QUEUE, RESUME, AllBest, Best, Filtered, Simulation, audit
from evsim.engine.history.records import Record, record_values, stored_record
from evsim.engine.layers import Observer
from tests.oracles.overlaps import forbidden_overlaps
from tests.oracles.queue_chaos import END, GRID, Choosy, Thing, calls

HELD = {
    "event": ("exclusive", "kept"),
    "parallel": ("exclusive", "kept"),
    "single": ("exclusive", "kept", "parallel"),
    "naive": (),
}


def bounds(row):
    count = len(row.target) if isinstance(row.target, tuple) else row.count
    return (count[0], count[1] or inf) if isinstance(count, tuple) else (count, count)


def places_filled(row, agents):
    """The most of the row's places that those agents can fill."""
    if not isinstance(row.target, tuple):
        return min(len(agents), bounds(row)[1])

    def most(families, left):
        if not families:
            return 0
        kinds = {type(a): a for a in left if isinstance(a, families[0])}.values()
        filled = [1 + most(families[1:], [b for b in left if b is not a]) for a in kinds]
        return max([most(families[1:], left), *filled])

    return most(row.target, agents)


def narrows(row):
    return isinstance(row.choose, AllBest | Filtered)


def narrowed(row, agents):
    if isinstance(row.choose, AllBest):
        return [a for a in agents if a.colour == max(b.colour for b in agents)]
    return row.choose.keep(None, agents, None) if narrows(row) else agents


def is_enough(row, agents):
    return places_filled(row, narrowed(row, agents)) >= bounds(row)[0]


def has_room(row, had, agent):
    return places_filled(row, [*had, agent]) > places_filled(row, had)


def is_running(record):
    at_work = record is not None and record.occupancy not in ("kept", "off duty")
    return at_work and record.start is not None


class Checker(Observer):
    def __init__(self, model, engine, simulation, in_rounds):
        self.rows = {row.interaction.name: row for row in model.matrix}
        self.engine, self.world, self.in_rounds = engine, simulation.world, in_rounds
        self.faults, self.seen = {}, Counter()
        self.agents = {}
        self.places = {}  # By record: its urgency, negated, and the id of its first record.
        self.started = set()
        self.running, self.shared = {}, set()  # The records by id, and their targets' ids.
        self.open = {}  # The waits, by id.
        self.free_since = {}  # By agent: its family then, and the time.
        self.lingering = {}  # By record: since when, and with whom.
        self.before = None  # The decision in hand: its source and all that it could have.
        self.cut = set()  # The agents whose work was interrupted since they last started any.
        self.time, self.held, self.use = 0, {}, defaultdict(lambda: [0, 0])

    def require(self, holds, fault, *about):
        if not holds:
            self.faults.setdefault(fault, (self.world.now, *about))

    # What there is to see.

    def look(self):
        self.holders = {a: self.world.ledger.holder(a) for a in self.world.agents(Thing)}
        self.agents |= {a.id: a for a in self.holders}
        for agent, holder in self.holders.items():
            if holder is not None:
                self.free_since.pop(agent, None)
            elif self.free_since.get(agent, [None])[0] is not type(agent):
                self.free_since[agent] = type(agent), self.world.now
        # A WAIT row's free waiter is not in line. One that resumes may have lost its source.
        waits = [r for r in self.open.values() if self.holders.get(self.agents[r.source], r) == r]
        self.waits = sorted(waits, key=self.place)

    def place(self, record):
        if record.id not in self.places:
            if record.resumes is not None:
                self.places[record.id] = self.places[record.resumes]
            else:
                if callable(urgency := self.rows[record.interaction].urgency):
                    urgency = calls["urgency", record.source, record.interaction][-1]
                self.places[record.id] = -urgency, record.id
        return self.places[record.id]

    def holds(self, row):
        return row.interaction.occupancy in HELD[self.engine]

    def fits(self, row, source, agent, on_duty=True):
        if agent is source or not isinstance(agent, row.families):
            return False
        if (on_duty and not self.world.is_on_duty(agent)) or row.interaction.name in agent.barred:
            return False
        if row.within is not None and abs(agent.x - source.x) > row.within:
            return False
        return not isinstance(row.interaction, Choosy) or agent.colour != source.colour

    def supply(self, row, source, place, id):
        """Those that fit: its own reservations, the free, later waiters' and the victims."""
        own, free, later, victims = [], [], [], []
        for agent, holder in self.holders.items():
            if not self.fits(row, source, agent):
                continue
            if holder is None or not self.holds(row):
                free.append(agent)
            elif holder.start is None and holder.source != agent.id:
                if holder.id == id or self.place(holder) > place:
                    (own if holder.id == id else later).append(agent)
            elif row.preempts and is_running(holder):
                takes_part = agent.id in (holder.source, *holder.targets)
                can_be_cut = self.rows[holder.interaction].interaction.interruptible
                if takes_part and can_be_cut and self.place(holder)[0] > place[0]:
                    victims.append(agent)
        return own, free, later, victims

    def reserves(self, row, source):
        """Not while it needs an agent that is itself waiting."""
        there = [a for a in self.holders if self.fits(row, source, a, on_duty=False)]
        others = [
            a
            for a in there
            if not ((r := self.holders[a]) and r.start is None and r.source == a.id)
        ]
        return row.reserve and (
            bounds(row) == (1, 1) or others == there or places_filled(row, others) >= bounds(row)[0]
        )

    def is_plain(self, row):
        """A WAIT row lists its candidates once, so only these are sure to have them all."""
        tested = isinstance(row.interaction, Choosy) or row.within or row.choose
        return row.when_busy is QUEUE or (row.count == 1 and not tested)

    # The end of an instant.

    def leaving_instant(self):
        self.look()
        now = self.world.now
        for id, holder in self.held.items():
            off = holder is not None and holder.occupancy == "off duty"
            in_use = id in self.shared or not (off or holder is None or holder.start is None)
            self.use[id][0] += (now - self.time) * in_use
            self.use[id][1] += (now - self.time) * (in_use or not off)
        self.shared = {id for record in self.running.values() for id in record.targets}
        self.time, self.held = now, {a.id: holder for a, holder in self.holders.items()}
        for agent, holder in self.holders.items():
            on_duty = self.world.is_on_duty(agent)
            if holder is None or (holder.start is None and holder.resumes is None):
                self.require(on_duty, "off duty with no spell", agent)
            elif holder.occupancy == "off duty":
                self.require(not on_duty, "a spell on duty", agent)
        if not self.in_rounds or now == END:  # A round puts some offers off to the next step.
            for wait in self.waits:
                if self.is_plain(self.rows[wait.interaction]):
                    self.check_waiter(wait)

    def check_waiter(self, wait):
        row, now, source = self.rows[wait.interaction], self.world.now, self.agents[wait.source]
        own, free, later, victims = self.supply(row, source, self.place(wait), wait.id)
        pool = own + free + later
        reserved = [a for a, r in self.holders.items() if r == wait and a is not source]
        self.require(reserved == own and (row.reserve or not own), "a wrong reservation", wait)
        self.require(places_filled(row, own) == len(own), "a wrong reservation", wait)
        if row.patience is not None and wait.resumes is None:
            self.require(now < wait.decided + row.patience, "past its patience", wait)
        if self.holds(row) and not narrows(row) and self.reserves(row, source):
            lacks = any(has_room(row, own, agent) for agent in free + later)
            self.require(not lacks, "a waiter beside a free target", wait)
        if not is_enough(row, pool):
            self.lingering.pop(wait.id, None)
            if victims and not narrows(row):  # It need not try again when others leave the pool.
                self.require(not is_enough(row, pool + victims), "a waiter beside a victim", wait)
        elif row.linger is None or wait.resumes is not None:
            self.require(False, "a waiter beside a free target", wait)
        else:
            since, had = self.lingering.get(wait.id, (now, []))
            since = since if {*had} <= {*narrowed(row, pool)} else now
            self.lingering[wait.id] = since, narrowed(row, pool)
            full = len(narrowed(row, pool)) >= bounds(row)[1]
            self.require(now < since + row.linger and not full, "lingers too long", wait)
            self.seen["lingering"] += 1

    # Decisions and starts.

    def wants_decision(self, agent):
        self.require(self.world.is_on_duty(agent.agent), "a decision off duty", agent.agent)
        self.look()
        self.before = agent.id, self.holders, {**self.free_since}, len(calls["abandon"])
        return False

    def born(self, agent):
        self.agents[agent.id] = agent.agent

    def moved(self, agent):
        self.look()

    def record_changed(self, changed):
        kernel = self.world._evsim
        stored = stored_record(changed, kernel.clock.tick)
        record = Record(*record_values(changed.id, stored, kernel.matrix.rules))
        self.open.pop(record.id, None)
        if record.start is None and record.outcome == "open":
            self.open[record.id] = record
        self.running.pop(record.id, None)
        if record.start is not None and record.outcome == "open":
            self.running[record.id] = record
        self.look()
        if record.occupancy in ("kept", "off duty"):
            return
        self.place(record)
        before = None
        if self.before and self.before[0] == record.source and record.resumes is None:
            before, self.before = self.before, None
        if record.outcome == "interrupted":
            self.cut |= {record.source, *record.targets}
        elif record.id in self.running and not (record.id in self.started or self.in_rounds):
            self.started.add(record.id)
            self.check_start(record, before)
            self.cut -= {record.source, *record.targets}

    def check_start(self, record, before):
        row, source = self.rows[record.interaction], self.agents[record.source]
        targets = [self.agents[id] for id in record.targets]
        least, most = bounds(row)
        self.require(least <= len({*targets}) == len(targets) <= most, "a wrong count", record)
        if isinstance(row.target, tuple):
            self.require(all(map(isinstance, targets, row.target)), "a wrong place", record)
        on_duty = record.resumes is not None or self.world.is_on_duty(source)
        self.require(on_duty, "a start off duty", record)
        self.require(all(map(self.world.is_on_duty, targets)), "a start off duty", record)
        if row.when_busy is QUEUE:
            fit = all(self.fits(row, source, each) for each in targets)
            self.require(fit and narrowed(row, targets) == targets, "an unfit target", record)
        cuts_in = row.when_busy is INTERRUPT and before and any(map(before[1].get, targets))
        for target in targets:
            if not self.holds(row):
                if row.when_busy is QUEUE and target in self.free_since:
                    self.free_since[target] = type(target), self.world.now
            elif not cuts_in:
                self.check_order(record, row, target)
        if row.when_busy is QUEUE and self.holds(row) and before and not narrows(row):
            _, self.holders, free_since, abandons = before
            if abandons == len(calls["abandon"]) or not row.interaction.unrest:
                self.check_choice(record, row, source, targets, free_since)

    def check_order(self, record, row, target):
        """Nobody ahead could have had the target."""
        if target.id in self.cut and (row.preempts or row.when_busy is INTERRUPT):
            return
        place = self.place(record)
        for wait in self.waits:
            its, source = self.rows[wait.interaction], self.agents[wait.source]
            if not (self.is_plain(its) and self.holds(its) and its.reserve) or narrows(its):
                continue
            if not (self.fits(its, source, target) and self.reserves(its, source)):
                continue
            starter = self.agents[record.source]  # It may have needed this one, which was waiting.
            if bounds(its) != (1, 1) and self.fits(its, source, starter, on_duty=False):
                continue
            ahead = self.place(wait) < place
            if row.triage and self.place(wait)[0] == place[0]:
                theirs, ours = (
                    (-row.triage(self.agents[r.source], None, None), self.place(r))
                    for r in (wait, record)
                )
                ahead = its is row and theirs < ours and self.is_plain(row)
            own = [a for a, r in self.holders.items() if r == wait and a is not source]
            if has_room(its, own, target):
                self.require(not ahead, "out of order", record, wait)
                self.seen["order"] += 1

    def check_choice(self, record, row, source, targets, free_since):
        """A start at the decision, against how things stood before it."""
        _, free, later, victims = self.supply(row, source, self.place(record), record.id)
        least = bounds(row)[0]
        cut = {self.holders[a].id for a in targets if a in victims}
        self.require({*targets} <= {*free, *later, *victims}, "a wrong victim", record)
        if not cut:
            self.require(len(targets) == places_filled(row, free + later), "too few", record)
        else:
            self.require(not is_enough(row, free + later), "a needless victim", record)
            for spared in cut:
                rest = [a for a in targets if a in victims and self.holders[a].id != spared]
                rest = [a for a in victims if self.holders[a] in map(self.holders.get, rest)]
                rest = [a for a in rest if a in targets or a.id != self.holders[a].source]
                self.require(not is_enough(row, free + later + rest), "a needless victim", record)

        def cost(agent):
            holder = self.holders[agent]
            if agent in victims:
                return 2, -self.place(holder)[0], -holder.start
            if agent in later:
                return 1, -self.place(holder)[0], -self.place(holder)[1]
            if isinstance(row.choose, Best):
                return 0, -row.choose.key(source, agent, None)
            return 0, free_since[agent][1], agent.id

        if len(cut) > 1 or (cut and least > 1):
            return  # Sparing one victim may change which of the others is best.
        for target in targets:
            others = [each for each in targets if each is not target]
            for rival in free + later + victims:
                alike = isinstance(row.target, type) or type(rival) is type(target)
                if rival not in targets and alike and has_room(row, others, rival):
                    fault = "a wrong victim" if cut else "a wrong target"
                    self.require(cost(target) <= cost(rival), fault, record, rival)
                    self.seen["victim" if cut else "target"] += 1

    # The whole run.

    def check_trace(self, result):
        trace, ledger = result.trace[:], self.world.ledger
        self.require(not forbidden_overlaps(trace, HELD[self.engine]), "an overlap")
        if self.engine != "naive":
            self.require(not audit(result).violations, "the audit")
        chains, first = {}, {}
        for r in trace:
            if r.interaction in self.rows and r.occupancy != "kept":
                first[r.id] = first.get(r.resumes, r.id)
                chains.setdefault(first[r.id], []).append(r)
        counts = {m: Counter(map(first.get, calls[m])) for m in ("begin", "effect", "abandon")}
        drawn = defaultdict(list)
        for source, length in calls["duration"]:
            drawn[source].append(length if self.engine == "event" else max(length, GRID))
        for id, chain in chains.items():
            head, last, row = chain[0], chain[-1], self.rows[chain[0].interaction]
            begun, effect, abandon = (count[id] for count in counts.values())
            once = begun <= (head.start is not None) and effect == last.applied
            once &= abandon == (last.outcome != "open" and not last.applied)
            self.require(once and (begun or not effect), "not called once", head)
            for r, following in pairwise(chain):
                joined = r.outcome == "interrupted" and following.decided == r.end
                self.require(joined and row.interaction.after_interrupt, "a wrong resumption", r)
                self.seen[row.interaction.after_interrupt] += 1
            self.seen[last.outcome] += 1
            if head.start is None:
                continue
            self.require(drawn[head.source], "not called once", head)
            length = drawn[head.source].pop(0) if drawn[head.source] else 0
            if last.outcome in ("done", "failed"):
                counted = chain if row.interaction.after_interrupt == RESUME else [last]
                work = sum(r.end - r.start for r in counted)
                self.require(isclose(work, length, abs_tol=1e-6), "wrong work", head)
            if row.linger and len(head.targets) < bounds(row)[1] and not row.preempts:
                least = min(row.linger, inf if row.patience is None else row.patience)
                self.require(head.start > head.decided + least - 1e-6, "no lingering", head)
        self.require(not any(drawn.values()), "not called once")
        for name in self.rows:
            mine = [chain for chain in chains.values() if chain[0].interaction == name]
            self.check_totals(name, mine, result)
        for agent in self.world.agents(Thing):
            busy, on_duty = self.use[agent.id]
            for share in (ledger.utilisation(agent), ledger.utilisation(agent.id)):
                self.require(isclose((share or 0) * on_duty, busy, abs_tol=1e-6), "totals", agent)

    def check_totals(self, name, chains, result):
        ledger, records = self.world.ledger, [r for chain in chains for r in chain]
        waits = [c[0].start - c[0].decided for c in chains if c[0].start is not None]
        stays = [c[-1].end - c[0].decided for c in chains if c[-1].outcome == "done"]
        waiting = running = 0
        for r in records:
            end = END if r.end is None else r.end
            waiting += (end if r.start is None else r.start) - r.decided
            running += 0 if r.start is None else end - r.start
        summary, statistics = ledger.waits(name), result.statistics
        pairs = [
            (summary.started, len(waits)),
            ((summary.mean or 0) * len(waits), sum(waits)),
            (summary.waiting, sum(r.start is None and r.end is None for r in records)),
            (ledger.mean_waiting(name) * END, waiting),
            (ledger.mean_running(name) * END, running),
            ((statistics[f"{name}.wait.mean"] or 0) * len(waits), sum(waits)),
            ((statistics[f"{name}.stay.mean"] or 0) * len(stays), sum(stays)),
            (statistics[f"{name}.queue.mean"] * END, waiting),
        ]
        self.require(all(isclose(*pair, abs_tol=1e-6) for pair in pairs), "totals", name, pairs)

    def check_no_deadlock(self, result):
        """Once all is quiet, each waiter lacks somebody, or is held up by one that does."""
        started = [r for r in self.holders.values() if r and r.start is not None]
        if any(r.occupancy != "off duty" for r in started):
            return
        warned = any(warning.startswith("Deadlock") for warning in result.warnings)
        if warned and not all(row.reserve for row in self.rows.values()):
            return
        stuck = self.waits
        while (left := [wait for wait in stuck if self.lacks_only(wait, stuck)]) != stuck:
            stuck = left
        self.require(not stuck, "a deadlock", *stuck)

    def lacks_only(self, wait, others):
        """Whether it would have enough, if those waits ended."""
        row, source = self.rows[wait.interaction], self.agents[wait.source]
        there = [a for a, holder in self.holders.items() if holder is None or holder in others]
        there = [agent for agent in there if self.fits(row, source, agent)]
        return self.is_plain(row) and not narrows(row) and is_enough(row, there)


def check(model, seed, engine="event", effects="end", schedule="random"):
    """Run a model. Gives its checker, with the rules that it broke, and its result."""
    calls.clear()
    options = {"every": END, "trace": True, "schedule": schedule}
    simulation = Simulation(model, engine, seed, effects, GRID, **options)
    checker = Checker(model, engine, simulation, schedule == "synchronous")
    simulation.world._evsim.observers.append(checker)
    result = simulation.run(END)
    checker.leaving_instant()
    checker.check_trace(result)
    checker.check_no_deadlock(result)
    return checker, result
