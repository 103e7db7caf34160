"""Traffic in a checkpoint of format 3 or older, in which one vehicle held a whole junction.

Its records keep their row, and its lanes their numbers. From here on, vehicles cross by zones.
"""

import sys
from collections import defaultdict
from math import inf
from typing import Any

import numpy as np

from evsim.model.model import Model
from evsim.model.row import WAIT, Row

LAST_FORMAT = 3


def replace_rows(model: Model) -> None:
    """So that the model is the one that its code now builds, which a fork compares it with."""
    if any(map(_is_old, model.matrix)):
        rows = [_new(row) if _is_old(row) else row for row in model.matrix]
        object.__setattr__(model, "matrix", type(model.matrix)(rows))


def migrate(kernel: Any) -> None:
    if not (module := _traffic_module()):
        return
    matrix = kernel.matrix
    replace_rows(matrix.model)
    for old in [rule for rule in matrix.rules if _is_old(rule.row)]:
        _pass_on(kernel, old)
    traffic = getattr(getattr(kernel.population, "motion", None), "parts", {}).get(module.Traffic)
    if traffic is not None and "zones" not in vars(traffic):
        _give_passages(traffic, module.Zones)
        for journey in traffic.journeys.values():
            # What was stored in its place is whether the Drive had passed a junction.
            journey.applied = kernel.world._evsim.settings.effects == "start"


def _traffic_module() -> Any:
    """Speed: a run that has not loaded it has no traffic."""
    return sys.modules.get("evsim.bodies.roads.traffic")


def _is_old(row: Row) -> bool:
    module = _traffic_module()
    return bool(module and isinstance(row.interaction, module.Cross) and row.when_busy is WAIT)


def _new(row: Any) -> Any:
    return row.target.row(row.source, row.priority)


def _pass_on(kernel: Any, old: Any) -> None:
    """Give the new row to whoever has the old. What is under way goes on."""
    matrix = kernel.matrix
    agents = matrix.family(old.row.source).members
    own = {agent: agent.own_rules[old] for agent in agents if old in (agent.own_rules or ())}
    if not (any(scopes := dict(old.scopes).values()) or any(own.values())):
        return
    alike = [row for row in matrix.model.matrix if str(row) == str(old.row)]
    (new,) = matrix.rules_of(alike[0] if alike else _new(old.row))
    for family, present in zip([*old.scopes], scopes, strict=True):
        matrix.assign_to_family(new, matrix.family(family), present)
    for agent, present in own.items():
        matrix.assign_to_agent(new, agent, present)
    matrix.assign_to_family(old, matrix.family(old.row.source), False)


def _give_passages(traffic: Any, zones: type) -> None:
    table, lanes, tick = traffic.table, traffic.lanes, traffic.physics.tick
    del traffic.stopped_in_junction
    lanes.passages, lanes.clusters, lanes.widest = {}, defaultdict(list), inf
    traffic.zones, traffic.offers, traffic.crossings = zones(lanes), {}, []
    traffic.moved = np.full(table.size, tick, np.int64)
    asking = [row for row, asks in traffic.paused.items() if asks and table.turn_track[row] < 0]
    traffic.waiting = {int(row): tick for row in asking if not table.holds_junction[row]}
    for row in np.flatnonzero(table.turn_track >= 0).tolist():
        path = table.lane.item(row), table.turn_track.item(row), table.next_lane.item(row)
        lanes.on[path[-1]].remove(row)
        lanes.give_passage(row, path)
