"""Activity graphs: the world's, a family's, and a subfamily's own, on a screen."""

from evsim import EXCLUSIVE, INTERRUPT, NEAREST, SKIP, WAIT, Agent, Interaction, Linear, Model, Row
from evsim.minds import Activity, ActivityGraph, Go, GraphAgent, Screen


class Sky(GraphAgent, first=True):
    days: int = 0


class Dock(Agent):
    pass


class Robot(GraphAgent):
    battery: int = 3
    dust: float = 0.0
    tired: bool = False
    complaints: int = 0
    wear = Linear(0, rate=0.1)


class Mechanic(Robot):
    pass


class Plug(Interaction):
    occupancy = EXCLUSIVE
    duration = 2.5

    def effect(self, source, target, world):
        source.battery = 3


class Check(Interaction):
    occupancy = EXCLUSIVE
    duration = 0.6

    def effect(self, source, target, world):
        for robot in target if isinstance(target, tuple) else [target]:
            robot.wear = 0


def dawn(sky, world):
    sky.days += 1


def drain(robot, world):
    robot.battery -= 1


def roll(robot, world):
    robot.direction = world.random.uniform(0, 360)
    world.forward(robot, 15)


def complain(robot, world):
    robot.complaints += 1


def night(robot, world):
    return world.agents(Sky)[0].activity == "Night"


def model():
    sky = ActivityGraph(
        [Activity("Day", 7, entry=dawn, rules=Go("Night")), Activity("Night", 2, rules=Go("Day"))]
    )
    robots = ActivityGraph(
        [
            Activity(
                "Sweep",
                lambda robot, world: world.random.uniform(0.5, 2),
                standard=[drain, roll],
                interruptible=True,
                rules=[Go("Charge", lambda r, w: r.battery <= 0, label="flat"), Go("Sleep", night)],
            ),
            Activity(
                "Charge",
                Plug(),
                Dock,
                when_busy=WAIT,
                patience=2,
                triage=lambda robot, dock, world: robot.complaints,
                rules=Go("Charged?"),
            ),
            Activity("Charged?", rules=[Go("Sweep", after="done"), Go("Complain")]),
            Activity("Complain", 0.5, entry=complain, exit=roll, rules=Go("Charge")),
            Activity("Sleep", 1, rules=Go("Sweep", lambda r, w: not night(r, w))),
        ],
        next_values={
            "dust": lambda robot, world: robot.dust * 0.9 + robot.tired,
            "tired": lambda robot, world: robot.battery < 2,
        },
        order="sesam",
    )
    mechanics = ActivityGraph(
        [
            Activity("Rest", 3, rules=Go("Check")),
            Activity(
                "Check",
                Check(),
                Robot,
                when_busy=INTERRUPT,
                count=2,
                choose=NEAREST,
                rules=Go("Rest", after=["done", "missed"]),
            ),
        ]
    )

    def setup(world):
        world.spawn(Sky)
        world.spawn(Dock, at=(50, 50))
        world.spawn(Mechanic, at=(10, 10))
        for k in range(5):
            world.spawn(Robot, at=(20 * k, 40), battery=1 + k % 3)

    def total(name):
        return lambda world: float(world.values(Robot, name).sum())

    measures = {name: total(name) for name in ("dust", "wear", "complaints")}
    measures["doing"] = lambda world: " ".join(str(r.activity) for r in world.agents(Robot))
    measures["days"] = lambda world: world.agents(Sky)[0].days
    matrix = [*sky.rows(Sky), *robots.rows(Robot, priority=1), *mechanics.rows(Mechanic)]
    matrix.append(Row(Dock, Check(name="Scan"), Robot, within=20, when_busy=SKIP))
    return Model(matrix, setup, Screen(100, 80, wraps=True), measures)
