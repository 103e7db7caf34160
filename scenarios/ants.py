"""Ants forage along a pheromone that evaporates, each by an activity graph.

An ant wanders until it comes upon a pile of food, takes a crumb, and walks straight home, laying
scent as it goes. A searching ant that smells scent follows it away from the nest. Scent decays
exponentially in continuous time, so a trail fades once its pile is gone. One ant at a time can
take from a pile, and a pile that is used up is replaced elsewhere. Set scent=0 to turn the
pheromone off. The figures are made up.
"""

from math import ceil, cos, exp, log2, pi, sin

from evsim import (
    EXCLUSIVE,
    NEAREST,
    WAIT,
    Agent,
    Box,
    Interaction,
    Look,
    Model,
    World,
    check_parameters,
)
from evsim.minds import Activity, ActivityGraph, Go, GraphAgent

UNTIL = 600
SIDE = 37
REACH = 1.5
FAINT = 0.25  # The least scent that an ant smells.

SHADES = ("#f4f1ea", "#e6dcef", "#d2bfe6", "#b99cd9", "#9c76c8")
GROUND = [
    Look(shade, "cell", label=f"scent over {FAINT * 2 ** (level - 1):g}" if level else "no scent")
    for level, shade in enumerate(SHADES)
]
SEARCHING = Look("#2b2b2b", "arrow", 0.8, "searching")
CARRYING = Look("red", "arrow", 0.8, "carrying")


class Ground(Agent):
    """A cell. It keeps the scent that it had when last marked; the rest follows by a law."""

    marked: float = 0.0
    marked_at: float = 0.0
    lifetime: float = 1.0

    def scent(self, now: float) -> float:
        return self.marked * exp((self.marked_at - now) / self.lifetime)

    def mark(self, amount: float, now: float) -> None:
        self.marked, self.marked_at = self.scent(now) + amount, now


class Nest(Agent):
    stored: int = 0
    cells: list[Ground]

    def ground(self, x: float, y: float) -> Ground:
        column, row = (min(max(int(value), 0), SIDE - 1) for value in (x, y))
        return self.cells[row * SIDE + column]


class Pile(Agent):
    crumbs: int = 0


class Ant(GraphAgent):
    nest: Nest
    loaded: bool = False


def drop_pile(world: World, crumbs: int) -> None:
    angle, distance = world.random.uniform(-pi, pi), world.random.uniform(11, 16)
    at = (SIDE / 2 + distance * cos(angle), SIDE / 2 + distance * sin(angle))
    world.spawn(Pile, at, crumbs=crumbs)


class TakeCrumb(Interaction):
    occupancy = EXCLUSIVE
    duration = 0.5
    crumbs: int = 1  # In the pile that replaces an empty one.

    def effect(self, source: Ant, target: Pile, world: World) -> None:
        source.loaded = True
        target.crumbs -= 1
        if not target.crumbs:
            world.remove(target)
            drop_pile(world, self.crumbs)


def stride(ant: Ant, world: World) -> float:
    return world.random.uniform(0.7, 1.0)


def smell(ant: Ant, heading: float, world: World) -> float:
    ahead = ant.nest.ground(ant.x + 1.5 * cos(heading), ant.y + 1.5 * sin(heading))
    return ahead.scent(world.now)


def steer(ant: Ant, world: World) -> None:
    outward = world.bearing(ant.nest, ant)
    strongest, way = max((smell(ant, outward + turn, world), turn) for turn in (-0.9, 0, 0.9))
    if strongest > FAINT:
        ant.heading = outward + way
    if not (0 < ant.x < SIDE and 0 < ant.y < SIDE):
        ant.heading = outward + pi
    ant.heading += world.random.normal(0, 0.3)


def walk(ant: Ant, world: World) -> None:
    world.forward(ant, 1.0)


def face_home(ant: Ant, world: World) -> None:
    ant.heading = world.bearing(ant, ant.nest) + world.random.normal(0, 0.15)


def turn_round(ant: Ant, world: World) -> None:
    ant.heading += pi


def store(ant: Ant, world: World) -> None:
    ant.loaded = False
    ant.nest.stored += 1


def at_food(ant: Ant, world: World) -> bool:
    return bool(world.near(ant, Pile, REACH))


def loaded(ant: Ant, world: World) -> bool:
    return ant.loaded


def at_home(ant: Ant, world: World) -> bool:
    return world.distance(ant, ant.nest) <= REACH


def foraging(scent: float = 1.0, crumbs: int = 120) -> ActivityGraph:
    def lay_scent(ant: Ant, world: World) -> None:
        ant.nest.ground(ant.x, ant.y).mark(scent, world.now)

    return ActivityGraph(
        [
            Activity("Search", stride, standard=[steer, walk], rules=[Go("Take", at_food)]),
            Activity(
                "Take",
                TakeCrumb(crumbs=crumbs),
                Pile,
                within=REACH,
                choose=NEAREST,
                when_busy=WAIT,
                patience=5,
                rules=[Go("Got one?")],
            ),
            Activity("Got one?", rules=[Go("Carry", loaded), Go("Search")]),
            Activity(
                "Carry",
                stride,
                standard=[lay_scent, face_home, walk],
                rules=[Go("Unload", at_home)],
            ),
            Activity("Unload", 1.0, standard=store, exit=turn_round, rules=[Go("Search")]),
        ]
    )


def shade(cell: Ground, world: World) -> Look:
    level = ceil(log2(max(cell.scent(world.now) / FAINT, 1)))
    return GROUND[min(level, len(GROUND) - 1)]


def model(
    ants: int = 50, piles: int = 3, crumbs: int = 120, scent: float = 1.0, lifetime: float = 15.0
) -> Model:
    check_parameters(model, locals(), positive="crumbs lifetime")

    def setup(world: World) -> None:
        cells = [*world.tile(Ground)]
        for cell in cells:
            cell.lifetime = lifetime
        nest = world.spawn(Nest, (SIDE / 2, SIDE / 2), cells=cells)
        for _ in range(piles):
            drop_pile(world, crumbs)
        for _ in range(ants):
            world.spawn(Ant, nest, nest=nest, heading=world.random.uniform(-pi, pi))

    return Model(
        matrix=foraging(scent, crumbs).rows(Ant),
        setup=setup,
        space=Box(SIDE, SIDE),
        measures={
            "stored": lambda world: world.agents(Nest)[0].stored,
            "carrying": lambda world: sum(ant.loaded for ant in world.agents(Ant)),
            "trail": lambda world: sum(c.scent(world.now) > FAINT for c in world.agents(Ground)),
        },
        looks={
            Ground: shade,
            Nest: Look("#8a5a2b", "circle", 2.4),
            Pile: Look("green", "star", 2.0),
            Ant: lambda ant, world: CARRYING if ant.loaded else SEARCHING,
        },
    )
