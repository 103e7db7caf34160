"""Bodies on two floors: every influence, law and frustum, with doors, fields, stairs and flyers."""

from shapely import LineString, Point, box

from evsim import PARALLEL, Agent, Interaction, Model, Row
from evsim.bodies import (
    LAWS,
    Body,
    Door,
    Emit,
    Environment,
    Field,
    Frame,
    GiveWay,
    Ground,
    Move,
    Pedestrian,
    PedestrianView,
    Push,
    Pyramid,
    Seek,
    Sphere,
    listen,
    perceived,
    place,
)


class Walker(Pedestrian):
    tags = {"guest"}
    trips: int = 0


class Follower(Pedestrian):
    max_acceleration = 1.5


class Guard(Body):
    max_turn = 0.8
    max_turn_acceleration = 2.0
    occlusion = True
    seen: float = 0.0
    percepts: list = []


class Drone(Body):
    flies = True
    height = 0.3
    max_speed = 1.5


class Mover(Body):
    max_speed = 1.0


class Crate(Body):
    length, width, height = 1.0, 0.6, 0.8
    drag = 4.0


class Pillar(Body):
    radius = 0.4
    fixed = True


class Smoker(Body):
    solid = False


class Smoke(Field):
    evaporation = 0.1
    diffusion = 0.3


class Log(Agent):
    changes: list = []
    frame: Frame = Frame(3, "left", up="y")
    path: object = None


class Tour(Seek):
    duration = 25

    def goal(self, source, target, world):
        goals = ["gate", (1, 1), [(2, 7), box(7, 0.5, 8, 1.5)], (15, 2, 3), Point(3, 3)]
        return goals[(source.id + source.trips) % len(goals)]

    def effect(self, source, target, world):
        source.trips += source.feedback.arrived


class Patrol(Move):
    duration = 1.7

    def velocity(self, source, target, world):
        return world.random.uniform(-1, 1), world.random.uniform(-1, 1), world.random.normal(0, 0.5)


class Watch(Interaction):
    occupancy = PARALLEL
    duration = 0.6

    def effect(self, source, target, world):
        source.percepts = source.perceive()
        source.seen += sum(percept.distance for percept in source.percepts)


def draught(reaction):
    reaction.velocity[reaction.position[:, 0] < 2, 1] += 0.05


def feature(geometry, kind, **properties):
    return {"type": "Feature", "geometry": geometry, "properties": {"kind": kind, **properties}}


def model(force: float = 1.5):
    plan = [
        feature(box(0, 0, 18, 8), "floor"),
        feature(LineString([(4, 0), (4, 8)]), "wall"),
        feature(LineString([(4, 1), (4, 3)]), "door", name="south"),
        feature(LineString([(4, 5), (4, 7)]), "door", name="north"),
        feature(LineString([(4, 3.6), (4, 4.4)]), "door", name="hatch"),
        feature(box(9, 6.5, 10, 7.5), "blocked"),
        feature(LineString([(7, 4), (12, 4)]), "stairs", width=2),
        feature(box(12, 0, 18, 8), "floor", elevation=3),
        feature(box(14, 5, 16, 7), "area", name="gate", elevation=3),
    ]
    ground = Ground(plan, units="metres")

    def setup(world):
        log = world.spawn(Log, path=ground.path((1, 1), "gate"))
        world.spawn(Door, name="south", cycle=(2, 3))
        north = world.spawn(Door, name="north", state="shut")
        world.at(7, lambda world: north.open())
        hatch = world.spawn(Door, name="hatch")
        trolley = world.spawn(Body, (4, 4), length=0.6, width=0.4)
        world.at(1, lambda world: hatch.shut())
        world.at(6.5, lambda world: world.remove(trolley))
        smoke = world.spawn(Smoke)
        world.every(1.25, lambda world: smoke.add((2, 2), 1))
        world.spawn(Pillar, (6, 6))
        world.spawn(Crate, (13, 2))
        world.spawn(Mover, (12, 2))
        world.spawn(Smoker, (6, 2))
        world.spawn(Drone, (8, 1.5, 2), frustum=Sphere(3))
        world.spawn(Guard, (5, 7.3), heading=-1.5, frustum=Pyramid(6, near=0.2), filters="guest")
        world.spawn(Guard, (0.6, 4), frustum=PedestrianView(1, 5), filters=[Walker, is_near])
        walkers = [place(world, Walker, (1, 0.5, 3.5, 7)) for _ in range(5)]
        walkers += [place(world, Walker, (5, 3, 6.5, 5)) for _ in range(5)]
        place(world, Follower, "gate")
        world.at(2.05, lambda world: world.remove(walkers[0]))
        # Only until the save, as a checkpoint holds no listener.
        listen(world, lambda change: len(log.changes) < 3 and log.changes.append(change))

    def drone(world):
        (body,), (log,) = world.agents(Drone), world.agents(Log)
        return log.frame.point((body.x, body.y, body.z), Frame(2))[1]

    matrix = [
        Row(Walker, Tour()),
        Row(Follower, Seek(speed=1.0, duration=4), Walker),
        Row(Drone, Patrol()),
        Row(Drone, Seek(goal=(6, 3, 4), duration=2)),
        Row(Mover, Push(force=(force, 0.2), duration=2.2), Crate),
        Row(Smoker, Emit(rate=2, velocity=(0.2, 0.05), duration=3), Smoke),
        Row(Guard, Watch(), Body, within=perceived),
        Row(Guard, Move(velocity=(0, 0), turn=0.3, duration=0.9)),
    ]
    measures = {
        "trips": lambda world: sum(walker.trips for walker in world.agents(Walker)),
        "seen": lambda world: sum(guard.seen for guard in world.agents(Guard)),
        "smoke": lambda world: world.agents(Smoke)[0].value((5, 2)),
        "doors": lambda world: " ".join(door.state for door in world.agents(Door)),
        "blocked": lambda world: sum(b.feedback.blocked for b in world.agents(Body) if b.feedback),
        "drone": drone,
        "crate": lambda world: world.agents(Crate)[0].x,
    }
    laws = [draught, GiveWay(time_gap=0.9), *LAWS]
    space = Environment(ground=ground, laws=laws, refresh=0.2, ceiling=7)
    return Model(matrix, setup, space, measures)


def is_near(percept):
    return percept.distance < 4
