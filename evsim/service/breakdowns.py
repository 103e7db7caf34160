"""Breakdowns: each member of a family fails, and is repaired, again and again."""

from dataclasses import dataclass
from itertools import count
from typing import Any

from evsim.engine.processes.timers import Timer
from evsim.engine.randomness.streams import Streams
from evsim.model import checks
from evsim.model.agent import Agent, check_family
from evsim.model.distribution import describe_length
from evsim.model.errors import ModelError
from evsim.model.process import Process
from evsim.service.inputs import check_length
from evsim.service.members import MembersRun, check_no_work_is_lost, take_off_duty, work_of
from evsim.service.timers import Length, draw_ticks, nominal_tick, set_timer

BREAKDOWN = "breakdown"  # The reason for being off duty.
CALENDAR, BUSY = CLOCKS = ("calendar", "busy")


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Breakdowns(Process):
    """Each member of `family` fails after `up`, is interrupted, and is off duty for `repair`.

    Each is a number, a distribution or a function of the world. `up` counts from the member's
    birth or its last repair. With `clock="busy"`, only time in use counts toward it.
    """

    up: Length
    repair: Length
    clock: str

    def __init__(
        self, family: type[Agent], up: Length, repair: Length, clock: str = CALENDAR
    ) -> None:
        check_family(family, "The first argument of Breakdowns")
        vars(self)["family"] = family
        vars(self).update(
            up=check_length(up, f"In {self}, up", above_zero=True),
            repair=check_length(repair, f"In {self}, repair", above_zero=False),
            clock=checks.one_of(clock, CLOCKS, f"In {self}, clock"),
        )

    def _evsim_summary(self) -> str:
        in_use = " of use" * (self.clock == BUSY)
        return f"up {describe_length(self.up)}{in_use}, repair {describe_length(self.repair)}"

    def _evsim_check(self, model: Any) -> None:
        for row in model.matrix:
            if issubclass(row.source, self.family) or issubclass(self.family, row.source):
                check_no_work_is_lost(self, row)

    def _evsim_new_run(self, model: Any) -> "BreakdownsRun":
        return BreakdownsRun(self)


class Member:
    """Times are in ticks."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.up: int | None = None  # The time to its next failure, once that is drawn.
        self.age = 0  # How much of it had passed at `since`.
        self.since: int | None = None  # None while its clock stands still.
        self.reason: str | None = None  # For being off duty, while it is down.
        self.timer: Timer | None = None  # Of its failure.


class BreakdownsRun(MembersRun):
    process: Breakdowns

    def __init__(self, process: Breakdowns) -> None:
        super().__init__(process)
        self.members: dict[Agent, Member] = {}

    def revise(self, world: Any, before: Any) -> None:
        if self.process.clock != before.clock:
            raise ModelError(
                f"A fork cannot change the clock of {self.process}: its members have aged by the "
                f"{before.clock} clock. Build the model with that as it was."
            )
        if self.process.up != before.up:
            for agent, member in [*self.members.items()]:
                if member.reason is None:
                    self.stop_clock(world, member)
                    member.up = self.draw(world, member, "up", at_least=member.age)
                    self.look_at(world, agent)

    def use_changed(self, agent: Any) -> None:
        if self.process.clock == BUSY:
            self.member_changed(agent)

    def look_at(self, world: Any, agent: Any) -> None:
        member = self.members.setdefault(agent, Member(agent))
        if member.reason is not None:  # A repair runs to its end, whatever becomes of the agent.
            return
        self.stop_clock(world, member)
        if not self.includes(agent):
            del self.members[agent]
            return
        if member.up is None:
            member.up = self.draw(world, member, "up")
        work = work_of(agent)
        in_use = agent._evsim.shared_in or (work is not None and work.start is not None)
        if self.process.clock == CALENDAR or in_use or member.age >= member.up:
            member.since = self._now(world)
            due = max(member.since + member.up - member.age, nominal_tick(world))
            member.timer = set_timer(world, due, fail, self, member)

    def includes(self, agent: Any) -> bool:
        return bool(agent.alive and self.process.family in agent._evsim.family.classes)

    def draw(self, world: Any, member: Member, name: str, at_least: int = 0) -> int:
        """Only this draws: for each member, `up` and `repair` by turns."""
        length = self.process.up if name == "up" else self.process.repair
        streams: Streams = world._evsim.streams
        given = length, world, f"In {self.process}, {name}", at_least
        return streams.resume(member.agent._evsim, self.label, draw_ticks, *given)

    def stop_clock(self, world: Any, member: Member) -> None:
        if member.timer is not None:
            member.timer.cancel()
        if member.since is not None:
            member.age += self._now(world) - member.since
        member.since = member.timer = None

    def _now(self, world: Any) -> int:
        """On a stepped engine, use begins and ends only at steps."""
        return nominal_tick(world) if self.process.clock == CALENDAR else world._evsim.clock.tick


def fail(world: Any, run: BreakdownsRun, member: Member) -> None:
    agent, up = member.agent, member.up
    assert up is not None
    if not run.includes(agent):  # It has left at this instant.
        return
    run.stop_clock(world, member)
    # A step that runs past the failure has used up some of the next `up`. If that were dropped,
    # the number of failures would depend on the step.
    member.age, member.up = member.age - up, None
    # Another process may have it off duty for a breakdown too.
    reasons = (BREAKDOWN if number == 1 else f"{BREAKDOWN} {number}" for number in count(1))
    member.reason = next(each for each in reasons if each not in (agent._evsim.off or ()))
    ticks = 0
    try:
        ticks = run.draw(world, member, "repair")
    finally:  # A run can go on after an error in the model.
        set_timer(world, nominal_tick(world) + ticks, end_repair, run, member)
    take_off_duty(world, run.process, agent, member.reason, interrupt=True)


def end_repair(world: Any, run: BreakdownsRun, member: Member) -> None:
    reason, member.reason = member.reason, None
    world.on_duty(member.agent, reason)
    try:
        run.look_at(world, member.agent)
    except BaseException:  # A run can go on after an error in the model.
        run.member_changed(member.agent._evsim)
        raise
