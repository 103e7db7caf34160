"""How far apart agents are: in a straight line if that is clear, or else by doors and stairs."""

from math import inf
from typing import Any

import numpy as np

from evsim.bodies.arrays import Floats
from evsim.bodies.body import Body
from evsim.bodies.geometry import planar
from evsim.bodies.land.passages import BREATH
from evsim.bodies.land.surfaces import STEP
from evsim.bodies.motion.kinematics import Kinematics
from evsim.bodies.processes.doors import Door
from evsim.bodies.sight.lines import Lines
from evsim.model import checks


def is_open_plan(physics: Kinematics) -> bool:
    """Whether every distance is the one in plan."""
    return not physics.spatial and physics.ground is None


def z_of(agent: Any) -> float | None:
    """The height that any agent says it is at."""
    if isinstance(agent, Door):
        return float(agent._evsim_sides()[0, 2])
    z = getattr(agent, "z", None)
    return z if z is None or type(z) is float else checks.number(z, f"The height {agent!r}.z")


def z_beside(physics: Kinematics, cls: type, other: Any) -> float | None:
    """The z to give an agent of this family that is put where another is, if it needs one."""
    if issubclass(cls, Body) and isinstance(other, Body):
        return other.z
    storeys = physics.ground is not None and physics.ground.surfaces.floors > 1
    flying = physics.spatial and isinstance(other, Body) and other.flies
    return z_of(other) if (storeys or flying) and not issubclass(cls, Door) else None


def distance(physics: Kinematics, a: Any, b: Any, limit: float = inf) -> float:
    """As `distances`, for one. Speed: it needs no arrays where nothing is near the line."""
    ground, z = physics.ground, (z_of(a) or 0.0) if physics.spatial else 0.0
    if not physics.spatial or z == (z_of(b) or 0.0):
        line = (a.x, a.y), (b.x, b.y)
        if is_open_plan(physics) or (
            ground and ground.passages.is_plainly_clear(z, line, physics.shut)
        ):
            return physics.space.distance(a, b)
    return float(distances(physics, a, [b], limit)[0])


def distances(physics: Kinematics, source: Any, targets: list[Any], limit: float = inf) -> Floats:
    """From one agent to others. One that is over `limit` may be given as any length over it."""
    (points, z), ground = places(physics, [source, *targets]), physics.ground
    breaths = np.maximum(z, points[:, 2] + BREATH)
    altitudes = z if ground is None or ground.terrain is None else z - points[:, 2]
    spans, rises = planar(points[1:] - points[0]), altitudes[1:] - altitudes[0]
    lengths: Floats = np.sqrt(spans.real * spans.real + spans.imag * spans.imag + rises * rises)
    near = (lengths <= limit).nonzero()[0]
    if ground is None or not len(near):
        return lengths
    eye, passages = complex(*points[0, :2]), ground.passages
    lines = Lines(physics, eye, breaths[0], spans[near], breaths[near + 1] - breaths[0])
    lines.stop_at_walls(by_height=True)
    if ground.surfaces.floors == 1 and lines.clear.all():
        return lengths
    if not lines.clear.all():
        # One that stands in a wall, as a stall's agent may in its outline, has no side of it.
        enclosed = passages.enclosed(points[[0, *near + 1]])
        lines.clear |= enclosed[0] | enclosed[1:]
    if ground.surfaces.floors > 1:
        lines.stop_at_ground()
    hidden = near[~lines.clear]
    lengths[hidden] = inf
    if len(hidden) and limit < inf:
        hidden = hidden[passages.may_be_within(points[0], points[hidden + 1], limit)]
    if len(hidden):
        starts, *ends = (
            agent._evsim_sides() if isinstance(agent, Door) else points[i : i + 1]
            for i, agent in [(0, source), *((i + 1, targets[i]) for i in hidden.tolist())]
        )
        ways = passages.lengths(starts, np.concatenate(ends), physics.shut)
        firsts = np.cumsum([0, *map(len, ends[:-1])])
        lengths[hidden] = np.hypot(np.minimum.reduceat(ways, firsts), rises[hidden])
    return lengths


def places(physics: Kinematics, agents: list[Any], z: float = 0.0) -> tuple[Floats, Floats]:
    """The point of the ground under each, and its own z. One with none is on the floor at `z`."""
    rows = np.array([agent._evsim_row if isinstance(agent, Body) else -1 for agent in agents], int)
    bodies, others = (rows >= 0).nonzero()[0], (rows < 0).nonzero()[0]
    points, own = np.zeros((len(agents), 3)), np.zeros(len(agents))
    points[bodies] = physics.positions(rows[bodies])
    for i in others.tolist():
        given = z_of(agents[i]) if physics.spatial else None
        own[i] = -inf if given is None else given
        points[i] = agents[i].x, agents[i].y, z if given is None else given
    if not physics.spatial:
        points[:, 2] = 0.0
        return points, points[:, 2]
    own[bodies], flying = points[bodies, 2], bodies[physics.table.flies[rows[bodies]]]
    if len(aloft := np.concatenate([others, flying])):
        points[flying, 2] -= STEP - 1e-6  # Or one just under a floor would count as on it.
        points[aloft, 2] = physics.floor(points[aloft])
    return points, np.maximum(own, points[:, 2])
