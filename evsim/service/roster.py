"""Rosters: a head count on duty that changes with the time."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from evsim.engine.processes.timers import Timer
from evsim.model import checks
from evsim.model.agent import Agent, check_family
from evsim.model.errors import ModelError, brief
from evsim.model.process import Process
from evsim.service.inputs import Fields, check_fields, draw_fields
from evsim.service.members import MembersRun, check_no_work_is_lost, take_off_duty, work_of
from evsim.service.timers import nominal_tick, set_timer
from evsim.service.timetable import Table, Timetable, read_timetable

OFF_SHIFT = "off shift"  # The reason for being off duty.
MOST_MEMBERS = 10**7


def _head_count(value: Any, what: str) -> int:
    count = checks.non_negative(value, what)
    if not count.is_integer() or count > MOST_MEMBERS:
        raise ModelError(f"{what} must be a whole number, at most {MOST_MEMBERS:,}, not {value}.")
    return int(count)


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Roster(Process):
    """Keeps `count` members of `family` on duty, and spawns those that it lacks.

    `count` is a number, or [(from_time, count), ...], which starts again at each multiple of
    `repeat`. When it falls, free members go first, and then busy ones as they finish. With
    `interrupt`, the least urgent and latest started go at once. `fields` is as in `Arrivals`.
    """

    count: Timetable
    interrupt: bool
    fields: Fields

    def __init__(
        self,
        family: type[Agent],
        count: Table,
        repeat: float | None = None,
        interrupt: bool = False,
        *,
        fields: Fields = None,
    ) -> None:
        check_family(family, "The first argument of Roster")
        vars(self)["family"] = family
        if interrupt not in (True, False):
            raise ModelError(f"In {self}, interrupt must be True or False, not {brief(interrupt)}.")
        vars(self).update(
            count=read_timetable(count, repeat, str(self), "count", _head_count),
            interrupt=bool(interrupt),
            fields=check_fields(fields, f"In {self}, fields"),
        )

    def _evsim_summary(self) -> str:
        return f"on duty: {self.count}" + ", interrupting" * self.interrupt

    def _evsim_check(self, model: Any) -> None:
        rostered = _rostered(model)
        if rostered.count(self.family) > 1:
            raise ModelError(
                f"{self.family.__name__} has two rosters, and each would set its whole head "
                "count. Add their counts up in one, or give each team a subfamily of its own."
            )
        for row in model.matrix if self.interrupt else ():
            its_own = _nearest(row.source.__mro__, rostered) is self.family
            if its_own or issubclass(self.family, row.source):
                check_no_work_is_lost(self, row)

    def _evsim_new_run(self, model: Any) -> "RosterRun":
        return RosterRun(self, _rostered(model))


def _rostered(model: Any) -> list[type[Agent]]:
    return [process.family for process in model.processes if isinstance(process, Roster)]


def _nearest(lineage: Iterable[type], rostered: list[type[Agent]]) -> type | None:
    """A subfamily with a roster of its own is no part of its base's."""
    return next((base for base in lineage if base in rostered), None)


class RosterRun(MembersRun):
    """Exactly the head count is on shift at all times.

    So some busy members are taken off when the count falls, and overrun. If one that was left on
    finishes before them, the two change places.
    """

    process: Roster

    def __init__(self, process: Roster, rostered: list[type[Agent]]) -> None:
        super().__init__(process)
        self.rostered = rostered
        self.count = 0
        self.on: dict[Agent, None] = {}
        self.off: dict[Agent, None] = {}
        self.overrunning: dict[Agent, None] = {}  # Of those that are off.
        self.timer: Timer | None = None

    def attach(self, world: Any) -> None:
        super().attach(world)
        world._evsim.ledger.watch_use(self, bool(self.overrunning))

    def start(self, world: Any) -> None:
        self.read_count(world)
        super().start(world)

    def may_spawn(self) -> bool:
        more = max(self.process.count.values) > len(self.on) + len(self.off)
        return more and self.timer is not None

    def revise(self, world: Any, before: Any) -> None:
        if self.process.count != before.count:
            if self.timer is not None:
                self.timer.cancel()
            self.timer = set_timer(world, nominal_tick(world), change_shift, self)

    def read_count(self, world: Any) -> None:
        count, until = self.process.count.at(nominal_tick(world))
        self.count, self.timer = int(count), set_timer(world, until, change_shift, self)

    def use_changed(self, agent: Any) -> None:
        if self.overrunning:
            self.member_changed(agent)

    def look_at(self, world: Any, agent: Any) -> None:
        lineage = (family.cls for family in agent._evsim.family.lineage)
        owner = _nearest(lineage, self.rostered) if agent.alive else None
        if owner is not self.process.family:
            was_off = agent in self.off
            for members in (self.on, self.off, self.overrunning):
                members.pop(agent, None)
            if was_off and owner is None:
                world.on_duty(agent, OFF_SHIFT)
        elif OFF_SHIFT in (agent._evsim.off or ()):  # Another roster may have left it so.
            self._note_off(world, agent)
        else:
            self.off.pop(agent, None)
            self.overrunning.pop(agent, None)
            self.on[agent] = None

    def settle(self, world: Any, changed: Iterable[Agent]) -> None:
        if len(self.on) > self.count:
            for agent in sorted(self.on, key=self._leaving_order)[: len(self.on) - self.count]:
                self._send_off(world, agent)
        if len(self.on) < self.count:
            for agent in sorted(self.off, key=_returning_order)[: self.count - len(self.on)]:
                self._bring_back(world, agent)
        while len(self.on) < self.count:
            self.on[self.spawn(world)] = None
        for agent in changed if self.overrunning else ():
            if agent in self.on and work_of(agent) is None:
                self._change_places(world, agent)
        world._evsim.ledger.watch_use(self, bool(self.overrunning))

    def spawn(self, world: Any) -> Any:
        """Only this draws."""
        process = self.process
        fields = draw_fields(process.fields, world, f"fields of {process}")
        return world.spawn(process.family, **fields)

    def _change_places(self, world: Any, free: Agent) -> None:
        while self.overrunning:
            other, _ = self.overrunning.popitem()
            if other.alive and work_of(other) is not None:
                self._bring_back(world, other)
                self._send_off(world, free)
                return

    def _leaving_order(self, agent: Any) -> tuple[Any, ...]:
        if (work := work_of(agent)) is None:
            # One that is off duty for another reason would be of no use on the shift.
            return 0, agent._evsim.off is None, -agent.id
        start = work.decided if work.start is None else work.start
        if self.process.interrupt and not work.kept:
            return 1, work.urgency, -start, -work.id, -agent.id
        # Those that a pre-emptor would take stay on duty, where it can.
        return 2, agent._evsim.off is None, work.rule.interruptible, -work.urgency, start, -agent.id

    def _note_off(self, world: Any, agent: Agent) -> None:
        self.on.pop(agent, None)
        self.off[agent] = None
        if work_of(agent) is None:
            self.overrunning.pop(agent, None)
        else:
            self.overrunning[agent] = None
            world._evsim.ledger.watch_use(self, True)

    def _send_off(self, world: Any, agent: Agent) -> None:
        self._note_off(world, agent)
        take_off_duty(world, self.process, agent, OFF_SHIFT, self.process.interrupt)

    def _bring_back(self, world: Any, agent: Agent) -> None:
        del self.off[agent]
        self.overrunning.pop(agent, None)
        self.on[agent] = None
        world.on_duty(agent, OFF_SHIFT)


def _returning_order(agent: Any) -> tuple[bool, bool, int]:
    """One that overruns is at work already, so with another as well there would be too many."""
    return work_of(agent) is None, len(agent._evsim.off or ()) > 1, agent.id


def change_shift(world: Any, run: RosterRun) -> None:
    run.read_count(world)
    run.review(world)
