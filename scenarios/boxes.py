"""Two people push one box from opposite sides, over intervals that overlap.

Units are metres, seconds and newtons. Each push alone moves the box at 1 m/s. The first lasts over
[0, 2) and the second over [1, 3), so the box goes one way, stands still while both push, and comes
back to its start. The example is from Galland and others' paper on JaSIM; the numbers are ours.

With `delay=0.5`, an engine with steps of 1 s lets the second push begin only at 1. The single
engine lets one push hold the box, so the two never overlap.
"""

from math import pi

from evsim import WAIT, Look, Model, ModelError, Row, World, check_parameters
from evsim.bodies import Body, Environment, Move, Push, Sphere

UNTIL = 4
FORCE = 100.0
ARM = 0.9  # From a person's middle to the box's, as they push.


class Crate(Body):
    length = width = height = 1.0
    drag = FORCE


class Person(Body):
    idle = None
    frustum = Sphere(1.5)
    side: int  # Which way along x it pushes.
    plan: str = "wait"


class Shove(Push):
    def trigger(self, source: Person, target: Crate, world: World) -> bool:
        return source.plan == "push"

    def force(self, source: Person, target: Crate, world: World) -> tuple[float, float]:
        return source.side * FORCE, 0.0

    def begin(self, source: Person, target: Crate, world: World) -> None:
        source.plan = "step back"


class StepBack(Move):
    duration = 1.0
    turn = 0.0

    def trigger(self, source: Person, target: None, world: World) -> bool:
        return source.plan == "step back"

    def velocity(self, source: Person, target: None, world: World) -> tuple[float, float]:
        return -1.5 * source.side, 0.0

    def begin(self, source: Person, target: None, world: World) -> None:
        source.plan = "wait"


def start(world: World, person: Person) -> None:
    person.plan = "push"
    world.wake(person)


def model(delay: float = 1.0, seconds: float = 2.0, left_first: bool = True) -> Model:
    """The second push begins after `delay`. `left_first` says who has the lower id."""
    check_parameters(model, locals(), positive="seconds")
    if not delay <= seconds <= 100:
        raise ModelError("delay must be at most seconds, and seconds at most 100.")
    middle = 4.0 + seconds

    def setup(world: World) -> None:
        people = [(middle - ARM, 1, 0.0, 0.0), (middle + delay + ARM, -1, pi, delay)]
        for x, side, heading, begins in people if left_first else people[::-1]:
            world.at(begins, start, world.spawn(Person, (x, 2.0), side=side, heading=heading))
        world.spawn(Crate, (middle, 2.0))

    return Model(
        matrix=[
            Row(Person, Shove(duration=seconds), Crate, priority=1, when_busy=WAIT),
            Row(Person, StepBack()),
        ],
        setup=setup,
        space=Environment(2 * middle, 4.0),
        measures={"offset": lambda world: world.agents(Crate)[0].x - middle},
        looks={Crate: Look("orange", "square"), Person: Look("blue", "circle")},
    )
