"""Conflict zones: where two passages overlap, the vehicles hold that ground in turn.

They go in the order in which they were given their passages, so no zones wait in a cycle.
"""

from dataclasses import dataclass
from math import inf
from typing import Any

from evsim.bodies.base import NOT_COMPILED
from evsim.bodies.body import Body
from evsim.bodies.roads.braking import stopping_distance
from evsim.bodies.roads.lanes import BRAKING_SHARE, SHORT_OF_LINE, Lanes
from evsim.bodies.roads.motion import Restraints
from evsim.bodies.roads.paths import Passage
from evsim.engine.kernel.state import OpenRecord
from evsim.engine.kernel.totals import DONE
from evsim.engine.layers import RowHooks
from evsim.model.agent import Agent
from evsim.model.interaction import Interaction
from evsim.model.row import WAIT, Row


class Zone(Agent):
    """Ground in a junction that two vehicles both need. It lasts until both have passed."""

    idle: float | None = None


class Occupy(Interaction):
    """A vehicle's hold on a zone. It is a kept hold, as the vehicle drives on meanwhile."""

    duration: Any = 0
    occupancy: str | None = "exclusive"

    def _evsim_hooks(self) -> RowHooks:
        return RowHooks(NOT_COMPILED, listed=False)


@dataclass(eq=False)
class Conflict:
    """An `Overlap` of two passages that are under way. One with a finite `lead` has no zone."""

    first: Passage
    second: Passage
    enter: float
    leave: float
    clear: float
    lead: float
    merge: float | None
    zone: Zone | None
    handed: bool = False  # The second holds the zone.


class Zones:
    def __init__(self, lanes: Lanes) -> None:
        self.lanes = lanes
        self.conflicts: list[Conflict] = []

    def add(self, second: Passage) -> None:
        """Put a new passage after each one that it overlaps."""
        lanes = self.lanes
        line = -lanes.table.half_length.item(second.row) - SHORT_OF_LINE
        for first in lanes.passages_near(second.path[0]):
            if first.row == second.row:
                continue
            overlaps = lanes.network.overlaps.between
            for overlap in overlaps(first.path, first.size, second.path, second.size):
                enter, leave, clear, lead, merge, at = overlap
                if lanes.position(first) >= leave:
                    continue
                zone = lanes.physics.world.spawn(Zone, at) if lead == inf else None
                conflict = Conflict(
                    first, second, max(enter, line), leave, clear, lead, merge, zone
                )
                self.conflicts.append(conflict)
                if zone is not None:
                    self._hold(first, zone)
                    self._offer(conflict, zone, False)

    def hand_over(self) -> None:
        """End the holds of those that have passed, and give their zones to those that wait."""
        position, remaining = self.lanes.position, []
        for conflict in self.conflicts:
            zone, left = conflict.zone, position(conflict.first) >= conflict.leave
            through = position(conflict.second) >= conflict.clear
            if zone is None:
                through |= left
            elif through:
                self.lanes.physics.world.remove(zone)
            elif not conflict.handed:
                if left:
                    self._release(conflict.first, zone)
                self._offer(conflict, zone, left)
            if zone is not None and conflict.handed and (left or through):
                self._release(conflict.first, zone)  # On an engine that holds no target.
            if not through:
                remaining.append(conflict)
        self.conflicts = remaining

    def _offer(self, conflict: Conflict, zone: Zone, left: bool) -> None:
        if not zone.alive:
            conflict.handed = left
        elif zone._evsim.claim is None or not self._rule().holds:
            self._hold(conflict.second, zone)
            conflict.handed = True

    def _rule(self) -> Any:
        """It belongs to nobody, as no decision starts it."""
        matrix = self.lanes.physics.world._evsim.matrix
        rules = matrix.named(Occupy) or matrix.rules_of(Row(Body, Occupy(), Zone, when_busy=WAIT))
        return rules[0]

    def _hold(self, passage: Passage, zone: Zone) -> None:
        kernel = self.lanes.physics.world._evsim
        cause = OpenRecord(-1, self._rule(), passage.vehicle._evsim, kernel.clock.tick)
        kernel.ledger.keep(cause, zone._evsim)

    def _release(self, passage: Passage, zone: Zone) -> None:
        kernel = self.lanes.physics.world._evsim
        for hold in [*(passage.vehicle._evsim.keeping or ())]:
            if hold.target.agent is zone:
                kernel.close(hold, DONE)

    def room(self, conflict: Conflict) -> float:
        """How far the second may go as things stand."""
        position = self.lanes.position
        if conflict.handed or conflict.second.over:
            return inf
        limit = conflict.enter
        if conflict.zone is None:
            limit = max(limit, position(conflict.first) - conflict.lead)
        return limit - position(conflict.second)

    def restrain(self, restraints: Restraints) -> None:
        """No vehicle goes into a zone that it does not hold."""
        lanes, table = self.lanes, self.lanes.table
        for conflict in self.conflicts:
            first, row = conflict.first, conflict.second.row
            if (room := self.room(conflict)) == inf:
                continue
            restraints.limit[row] = min(restraints.limit[row], room)
            if conflict.zone is None or first.over:
                continue
            ahead, speed = lanes.position(first), table.lane_speed.item(first.row)
            own = table.lane_speed.item(row)
            spare = room - stopping_distance(own, lanes.drop(row) * BRAKING_SHARE, lanes.span)
            # It does not slow for a zone that will be free before it would have to brake hard.
            if (conflict.leave - ahead) * own >= (spare - own * lanes.lag) * speed:
                restraints.stop[row] = min(restraints.stop[row], room)
            if conflict.merge is not None:
                gap = ahead - conflict.merge - lanes.position(conflict.second)
                gap -= table.half_length.item(row) + table.half_length.item(first.row)
                if (gap := max(gap, room + table.gap.item(row))) < restraints.gap[row]:
                    restraints.gap[row], restraints.leader[row] = gap, speed
