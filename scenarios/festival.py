"""A festival on a hillside: three stages, a pond, food stalls, and a fence with six gates.

Units are metres and seconds. The run opens as the first set is ending. The headliner of each later
set plays the next stage, and most visitors walk to a spot before it. One who is hungry first queues
at a stall, if there is one in view. After the last set each makes for the nearest gate
whose sign it can see, or else for the south gate, by which it came in.

The site's area and the gates' widths grow with `agents`. The figures are made up, and a set is much
shorter than a real one. On the naive engine a stall serves several people at once.
"""

from cmath import rect
from contextlib import suppress
from math import ceil, pi, sqrt
from typing import Any

import numpy as np
import shapely

from evsim import (
    EXCLUSIVE,
    WAIT,
    Agent,
    Interaction,
    Look,
    Model,
    ModelError,
    Row,
    World,
    check_parameters,
)
from evsim.bodies import (
    Body,
    Environment,
    Ground,
    Heightmap,
    NoRoom,
    Pedestrian,
    PedestrianView,
    Seek,
    place,
)

UNTIL = 200
OPENING = 10.0  # What is left of the first set.
LANE = 5.0  # Outside the fence.
SPACING = 3.0  # Between the spots before a stage.
DRAW = 0.6  # The chance that a visitor leaves another stage for the headliner's.
Point = tuple[float, float]

# Places are shares of the site's width and height. A stage has the way that it faces too.
STAGES = [(0.5, 0.91, -pi / 2), (0.08, 0.36, 0.0), (0.92, 0.36, pi)]
GATES = {"south": (0.5, 0.0), "south-west": (0.0, 0.1), "south-east": (1.0, 0.1)}
GATES |= {"west": (0.0, 0.64), "east": (1.0, 0.64), "north": (0.37, 1.0)}
STALLS = [((0.3, 0.1), (0.42, 0.1)), ((0.58, 0.1), (0.7, 0.1)), ((0.15, 0.9), (0.27, 0.9))]
STALLS += [((0.73, 0.9), (0.85, 0.9))]
POND, HILL = (0.5, 0.3), (0.27, 0.66)


class Stage(Body):
    fixed = True
    height = 5.0
    spots: tuple[Point, ...] = ()


class Stall(Body):
    fixed = True
    length = width = 2.0
    height = 2.5
    sold: int = 0


class Sign(Body):
    fixed = True
    solid = False
    height = 5.0
    gate: str


class Programme(Agent):
    ends: tuple[float, ...]
    gone: int = 0

    def playing(self, now: float) -> int:
        """The number of the set. After the last, it is the number of sets."""
        return sum(end <= now for end in self.ends)


class Visitor(Pedestrian):
    pace: float = 1.34
    hungry: bool = False
    errand: str = ""  # "watch", "eat" or "leave".
    goal: Any = None
    stage: Stage | None = None  # The one that it stands before.
    walked: bool = False  # It has set out on its errand.
    until: float = 0.0  # When its errand is no longer worth finishing.
    doing: str = "watching"


class Choose(Interaction):
    duration = 1.0

    def trigger(self, source: Visitor, target: None, world: World) -> bool:
        return not source.errand

    def begin(self, source: Visitor, target: None, world: World) -> None:
        (programme,), stages = world.agents(Programme), world.agents(Stage)
        number, source.walked = programme.playing(world.now), False
        if number == len(programme.ends):
            # Speed: to perceive would be to sift through the whole crowd for a few signs.
            signs = [sign for sign in world.agents(Sign) if source.classify(sign) != "outside"]
            nearest = min(signs, key=lambda sign: world.distance(source, sign), default=None)
            source.errand, source.goal = "leave", nearest.gate if nearest else "south"
            source.until = world.now + 300
            return
        source.until, headliner = programme.ends[number], stages[number % len(stages)]
        if source.hungry and (stalls := source.perceive(Stall)):
            source.errand, source.goal = "eat", world.random.choice(stalls[:3]).body
            source.hungry, source.stage = False, None
        elif source.stage is None or (
            source.stage is not headliner and world.random.random() < DRAW
        ):
            source.errand, source.stage = "watch", headliner
            source.goal = world.random.choice(headliner.spots)
        else:
            source.errand, source.walked = "watch", True


class GiveUp(Interaction):
    """It ran out of time on its way, or of patience in a queue."""

    duration = 1.0

    def begin(self, source: Visitor, target: None, world: World) -> None:
        source.errand, source.goal = "", None


class Walk(Seek):
    def trigger(self, source: Visitor, target: None, world: World) -> bool:
        return bool(source.errand) and not source.walked

    def duration(self, source: Visitor, target: None, world: World) -> float:
        return max(ceil(source.until - world.now), 0) + world.random.integers(1, 10)

    def begin(self, source: Visitor, target: None, world: World) -> None:
        source.walked, source.doing = True, DOING[source.errand]

    def goal(self, source: Visitor, target: None, world: World) -> Any:
        return source.goal

    def speed(self, source: Visitor, target: None, world: World) -> float:
        return source.pace

    def within(self, source: Visitor, target: None, world: World) -> float:
        return 0.0 if source.errand == "leave" else SPACING


class Watch(Interaction):
    def trigger(self, source: Visitor, target: None, world: World) -> bool:
        return source.errand == "watch" and source.walked

    def duration(self, source: Visitor, target: None, world: World) -> float:
        return max(ceil(source.until - world.now), 0) + round(world.random.exponential(12.0))

    def begin(self, source: Visitor, target: None, world: World) -> None:
        source.errand, source.doing = "", "watching"


class Buy(Interaction):
    occupancy = EXCLUSIVE

    def trigger(self, source: Visitor, target: Stall, world: World) -> bool:
        return source.goal is target

    def duration(self, source: Visitor, target: Stall, world: World) -> float:
        return world.random.integers(2, 7)

    def begin(self, source: Visitor, target: Stall, world: World) -> None:
        source.errand, source.goal = "", None

    def effect(self, source: Visitor, target: Stall, world: World) -> None:
        target.sold += 1


class Leave(Interaction):
    duration = 0

    def trigger(self, source: Visitor, target: None, world: World) -> bool:
        feedback = source.feedback
        return source.errand == "leave" and source.walked and bool(feedback and feedback.arrived)

    def effect(self, source: Visitor, target: None, world: World) -> None:
        world.agents(Programme)[0].gone += 1
        world.remove(source)


class Site:
    def __init__(self, agents: int) -> None:
        self.scale = scale = sqrt(max(agents, 250) / 5000)
        self.width, self.height = 2 * round(110 * scale + LANE), 2 * round(75 * scale + LANE)
        self.gate_width = 9 * scale
        self.ground = Ground(self._plan(), self._heightmap(), units="metres")

    def at(self, across: float, up: float) -> complex:
        """A place inside the fence."""
        return complex(
            LANE + across * (self.width - 2 * LANE), LANE + up * (self.height - 2 * LANE)
        )

    def _heightmap(self) -> Heightmap:
        x, y = np.meshgrid(np.arange(1, self.width, 2.0), np.arange(1, self.height, 2.0))
        here, scale = x + 1j * y, self.scale
        hill, pond = (abs(here - self.at(*share)) / scale for share in (HILL, POND))
        swell = 0.6 * np.sin(x / (14 * scale)) * np.cos(y / (11 * scale))
        land = 2 + swell + 5 * np.exp(-((hill / 26) ** 2)) - 3 * np.exp(-((pond / 17) ** 2))
        water = land[pond < 13].max()
        heights = np.where(pond < 13, water - 0.5, land) * scale
        return Heightmap(heights - heights.min(), 2.0, blocked=pond < 13)

    def _plan(self) -> dict[str, Any]:
        field = shapely.box(LANE, LANE, self.width - LANE, self.height - LANE)
        fence, features = field.exterior, []
        for name, share in GATES.items():
            middle = shapely.Point(xy(self.at(*share)))
            fence -= middle.buffer(self.gate_width / 2, cap_style="square")
            beyond = middle.buffer(self.gate_width / 2 + LANE, cap_style="square")
            outside = (beyond - field.buffer(3)) & shapely.box(0, 0, self.width, self.height)
            features.append(feature(outside, kind="area", name=name))
        features.append(feature(fence, kind="wall", height=2.0))
        # Barriers part the field before the first stage from the stalls on either side.
        for across in (0.32, 0.68):
            ends = [xy(self.at(across, up)) for up in (1.0, 0.8)]
            features.append(feature(shapely.LineString(ends), kind="wall", height=1.2))
        return {"type": "FeatureCollection", "features": features}

    def build(self, world: World) -> None:
        scale = self.scale
        for across, up, facing in STAGES:
            middle, size = self.at(across, up), {"length": 8 * scale, "width": 20 * scale}
            steps = np.arange(-56 * scale, 56 * scale, SPACING)
            offsets = (steps + 1j * steps[:, None]).ravel()
            before = (offsets.real > 4 * scale + 1) & (abs(offsets) < 56 * scale)
            before &= abs(offsets.imag) < 8 * scale + 0.7 * offsets.real
            spots = tuple(
                xy(middle + offset * rect(1, facing)) for offset in offsets[before].tolist()
            )
            world.spawn(Stage, xy(middle), heading=facing, spots=spots, **size)
        for first, last in STALLS:
            for spot in np.linspace(
                self.at(*first), self.at(*last), max(1, round(4 * scale))
            ).tolist():
                world.spawn(Stall, xy(spot))
        for name, share in GATES.items():
            world.spawn(Sign, xy(self.at(*share)), gate=name)


def xy(point: complex) -> Point:
    return point.real, point.imag


def feature(shape: Any, **properties: Any) -> dict[str, Any]:
    return {"type": "Feature", "geometry": shape.__geo_interface__, "properties": properties}


DOING = {"watch": "changing stage", "eat": "getting food", "leave": "leaving"}
COLOURS = {
    "watching": "blue",
    "changing stage": "orange",
    "getting food": "purple",
    "leaving": "red",
}


def model(
    agents: int = 5000,
    sets: int = 2,
    set_length: float = 135.0,
    late_share: float = 0.06,
    hungry_share: float = 0.1,
) -> Model:
    """`late_share` of the visitors come in by the south gate during the first minute."""
    check_parameters(
        model, locals(), positive="agents sets set_length", shares="late_share hungry_share"
    )
    if agents > 50_000:
        raise ModelError(f"agents must be at most 50,000, not {agents}.")
    site, late = Site(agents), int(late_share * agents)
    view = PedestrianView(radius=5.0, far=80 * site.scale, angle=2.6)

    def admit(world: World, area: Any, **fields: Any) -> None:
        pace = min(max(world.random.normal(1.34, 0.26), 0.8), 1.9)
        hungry = world.random.random() < hungry_share
        place(world, Visitor, area, pace=pace, hungry=hungry, frustum=view, **fields)

    def open_gate(world: World, waiting: int) -> None:
        with suppress(NoRoom):  # The rest come when there is room.
            for _ in range(min(waiting, ceil(late / 60))):
                admit(world, "south", heading=pi / 2, doing=DOING["watch"])
                waiting -= 1
        if waiting:
            world.after(1, open_gate, waiting)

    def setup(world: World) -> None:
        ends = tuple(OPENING + set_length * k for k in range(sets))
        world.spawn(Programme, xy(site.at(0.5, 0.98)), ends=ends)
        site.build(world)
        stages = world.agents(Stage)
        for _ in range(agents - late):
            stage = world.random.choice(stages)
            x, y = world.random.choice(stage.spots)
            watching = {"errand": "watch", "walked": True, "until": OPENING, "stage": stage}
            admit(world, (x - 2, y - 2, x + 2, y + 2), heading=stage.heading + pi, **watching)
        world.after(1, open_gate, late)

    def visitors_who(what: str) -> Any:
        return lambda world: sum(visitor.doing == what for visitor in world.agents(Visitor))

    return Model(
        matrix=[
            *(Row(Visitor, act, priority=2) for act in (Choose(), Walk(), Watch(), Leave())),
            Row(Visitor, Buy(), Stall, priority=1, within=8.0, when_busy=WAIT, patience=40),
            Row(Visitor, GiveUp()),
        ],
        setup=setup,
        space=Environment(ground=site.ground, refresh=0.2),
        measures={
            **{what.replace(" ", "_"): visitors_who(what) for what in COLOURS},
            "gone": lambda world: world.agents(Programme)[0].gone,
            "meals": lambda world: sum(stall.sold for stall in world.agents(Stall)),
        },
        looks={
            Visitor: lambda visitor, world: Look(COLOURS[visitor.doing], label=visitor.doing),
            Stage: Look("#3d4653", "square"),
            Stall: Look("#8c3b00", "square"),
            Programme: Look("#3d4653", "star", 3.0),
            Sign: Look("green", "diamond", 2.0, "gate"),
        },
    )
