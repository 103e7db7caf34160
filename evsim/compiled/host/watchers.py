"""Rosters and breakdowns in a compiled run. See the core's `watchers`."""

from ctypes import addressof
from typing import Any

from evsim.compiled import layout
from evsim.compiled.host.memory import view, words_in
from evsim.compiled.host.runtime import Runtime
from evsim.compiled.host.timers import repost
from evsim.engine.kernel.state import Family
from evsim.engine.layers import Watcher
from evsim.service.breakdowns import BUSY, BreakdownsRun, Member, fail
from evsim.service.members import review
from evsim.service.roster import RosterRun


class Watchers:
    def __init__(self, kernel: Any, runtime: Runtime) -> None:
        self.all: list[Any] = []  # By number.
        self._kernel = kernel
        self._runtime = runtime
        self._rosters: list[tuple[RosterRun, Any]] = []  # Each with its `layout.Watch`.
        self._busy_clocks: list[tuple[BreakdownsRun, Any]] = []
        self._always_wanted = False  # Some watcher is always told of use.
        self._adopted: dict[int, Member] = {}  # By the address of its `layout.Uptime`.

    def add(self, family: Family, watcher: Watcher) -> None:
        runtime = self._runtime
        watched = runtime.families[family.number].raw
        raw = runtime.memory.new(layout.Watch, number=len(self.all), family=addressof(watched))
        runtime.memory.append(watched.watches, addressof(raw))
        self.all.append(watcher)
        runtime.k.watched = True
        if isinstance(watcher, RosterRun):
            self._rosters.append((watcher, raw))
        elif not isinstance(watcher, BreakdownsRun) or watcher.process.clock == BUSY:
            raw.wants_use = runtime.k.use_is_watched = self._always_wanted = True
            if isinstance(watcher, BreakdownsRun):
                self._busy_clocks.append((watcher, raw))

    def refresh(self) -> None:
        """A roster wants to hear of use only while some of its members overrun their shift."""
        wanted = self._always_wanted
        for roster, raw in self._rosters:
            if roster.overrunning or raw.wants_use:
                raw.wants_use = bool(roster.overrunning)
                wanted = wanted or raw.wants_use
        self._runtime.k.use_is_watched = wanted

    def pass_clocks(self) -> None:
        """Between events. The core keeps them, unless Python has a review of its own to come."""
        for run, raw in self._busy_clocks:
            if run.review_is_set and raw.keeps_clocks:
                self._hand_back_clocks(run, raw)
            raw.keeps_clocks = not run.review_is_set

    def run_of(self, watch_at: int) -> Any:
        return self.all[view(layout.Watch, watch_at).number]

    def look_at(self, address: int) -> None:
        """Let the core adopt a member that is up, or else do for it what a review does."""
        uptime = view(layout.Uptime, address)
        run, agent = self.run_of(uptime.watch), self._runtime.proxies.at(uptime.agent)
        if uptime.adopted:
            self.hand_back(address)
        member = run.members.get(agent)
        if (
            member is None
            or member.reason is not None
            or member.up is None
            or not run.includes(agent)
        ):
            run.look_at(self._kernel.world, agent)
            return
        if member.timer is not None:
            member.timer.cancel()
        uptime.up, uptime.age = min(member.up, layout.NEVER), member.age
        uptime.since, uptime.adopted = layout.or_unset(member.since), True
        self._adopted[address], member.timer = member, None

    def hand_back(self, address: int) -> None:
        uptime, member = view(layout.Uptime, address), self._adopted.pop(address)
        member.age, member.since = uptime.age, layout.unless_unset(uptime.since)
        if uptime.timer:
            member.timer = self._repost(uptime.timer, fail, self.run_of(uptime.watch), member)
        uptime.timer, uptime.adopted = 0, False

    def hand_back_all(self) -> None:
        for run, raw in self._busy_clocks:
            self._hand_back_clocks(run, raw)

    def _hand_back_clocks(self, run: BreakdownsRun, raw: Any) -> None:
        for address in [*self._adopted]:
            if view(layout.Uptime, address).watch == addressof(raw):
                self.hand_back(address)
        for address in words_in(raw.changed):
            uptime = view(layout.Uptime, address)
            run.changed[self._runtime.proxies.at(uptime.agent)], uptime.changed = None, False
        self._runtime.memory.fill(raw.changed, [])
        if raw.review:
            self._repost(raw.review, review, run)
            run.review_is_set = True
        raw.review, raw.keeps_clocks = 0, False

    def _repost(self, address: int, function: Any, run: BreakdownsRun, *more: Any) -> Any:
        timer = repost(self._kernel, view(layout.Timer, address), function, run, *more)
        timer.stream = self._kernel.streams.of(run.label)
        self._runtime.core.free_timer(address)
        return timer
