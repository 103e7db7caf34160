"""Passengers check in downstairs, climb to security, and wait upstairs for their gate to open.

Units are metres and seconds. The terminal is drawn to suit the number of passengers, and starts in
the middle of its day. For each who boards, another comes in. The service times are our own guesses.

The queues are in the ledger. A line is a row of spots that ends at a desk or a scanner. A passenger
keeps one spot and waits for the next, so the line shuffles forward as its head is served. The naive
engine holds nothing: there, everybody presses forward and is served at once.
"""

from itertools import pairwise
from math import ceil, pi
from operator import itemgetter
from typing import Any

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
    Door,
    Environment,
    Ground,
    NoRoom,
    Pedestrian,
    Seek,
    place,
)

UNTIL = 90
DEPTH, UPSTAIRS = 74.0, 5.0
SPOTS, PITCH = 20, 0.9  # In a line, and how far apart.
DESKS_AT, SCANNERS_AT, GATES_AT = 44.0, 33.0, 3.0  # The y of each.
BOARDING, BETWEEN_FLIGHTS = 300.0, 2400.0
COLOURS = {"check-in": "orange", "security": "red", "lounge": "blue", "boarding": "green"}


class Terminal(Agent):
    lines: dict[str, list[list["Spot"]]]  # By stage. Each begins at its head.
    boarded: int = 0


class Spot(Body):
    """A mark on the floor."""

    radius, height = 0.15, 0.02
    fixed, solid = True, False
    ahead: "Spot | None" = None
    taken: int = 0  # By how many. Only the naive engine allows more than one.


class Counter(Body):
    length, width, height = 1.0, 1.6, 1.1
    fixed = True


class Shop(Body):
    length, width, height = 5.0, 3.0, 2.5
    fixed, tags = True, ("shop",)


class Gate(Door):
    pass


class Passenger(Pedestrian):
    radius = 0.2  # With a bag.
    max_speed = 2.0
    terminal: Terminal
    gate: Gate
    pace: float
    stage: str = "check-in"
    spot: Spot | None = None
    served: bool = False
    settled: bool = False


def lines_for(passenger: Passenger) -> list[list[Spot]]:
    return passenger.terminal.lines.get(passenger.stage, [])


def length(line: list[Spot]) -> int:
    return next((k + 1 for k in reversed(range(SPOTS)) if line[k].taken), 0)


def next_spot(passenger: Passenger, world: World) -> list[Spot]:
    """The one ahead. For a newcomer on that floor, the end of a line that is short and near."""
    if passenger.spot is not None:
        return [passenger.spot.ahead] if passenger.spot.ahead else []
    ends = [
        (queued + aside / 3, line[queued])
        for line in lines_for(passenger)
        if (aside := abs(line[0].x - passenger.x)) < 15
        and abs(line[0].z - passenger.z) < 0.01
        and (queued := length(line)) < SPOTS
    ]
    return [min(ends, key=itemgetter(0))[1]] if ends else []


def give_up_spot(passenger: Passenger, world: World) -> None:
    if passenger.spot is not None:
        passenger.spot.taken -= 1
        world.release(passenger.spot)
        passenger.spot = None


class Walk(Seek):
    duration = 120.0

    def speed(self, source: Passenger, target: Any, world: World) -> float:
        return source.pace


class StepUp(Walk):
    occupancy = EXCLUSIVE
    keeps = True
    duration = 45.0
    within = 0.25

    def goal(self, source: Passenger, target: Spot, world: World) -> tuple[float, float, float]:
        return target.x, target.y, target.z

    def begin(self, source: Passenger, target: Spot, world: World) -> None:
        give_up_spot(source, world)
        source.spot = target
        target.taken += 1

    def abandon(self, source: Passenger, target: Spot, world: World, progress: float) -> None:
        if source.spot is target:  # It could not get there, and joins a line afresh.
            give_up_spot(source, world)


class Serve(Interaction):
    stage: str
    mean: float

    def duration(self, source: Passenger, target: None, world: World) -> float:
        return self.mean * (0.5 + world.random.exponential(0.5))

    def trigger(self, source: Passenger, target: None, world: World) -> bool:
        at_head = source.spot is not None and source.spot.ahead is None
        return at_head and source.stage == self.stage and not source.served

    def effect(self, source: Passenger, target: None, world: World) -> None:
        source.served = True


class GoOn(Walk):
    """Past the desk, or through the scanner."""

    within = 0.5

    def trigger(self, source: Passenger, target: None, world: World) -> bool:
        return source.served

    def begin(self, source: Passenger, target: None, world: World) -> None:
        give_up_spot(source, world)
        source.stage = "security" if source.stage == "check-in" else "lounge"
        source.served = False

    def goal(self, source: Passenger, target: None, world: World) -> tuple[float, float, float]:
        if source.stage == "security":
            return source.x, DESKS_AT + 4, 0.0
        return source.x, SCANNERS_AT - 5, UPSTAIRS


class GoToHall(Walk):
    """Upstairs, or along the hall if the nearest lines are full."""

    within = 1.5

    def trigger(self, source: Passenger, target: None, world: World) -> bool:
        return source.spot is None and bool(lines_for(source))

    def goal(self, source: Passenger, target: None, world: World) -> tuple[float, float, float]:
        lines = sorted(lines_for(source), key=lambda line: abs(line[0].x - source.x))
        end = world.random.choice(lines[:12])[-1]
        return end.x, end.y + 3 * (end.y - lines[0][-2].y), end.z


class Board(Walk):
    duration = 60.0

    def trigger(self, source: Passenger, target: None, world: World) -> bool:
        return source.stage in ("lounge", "boarding") and source.gate.state == "open"

    def begin(self, source: Passenger, target: None, world: World) -> None:
        source.stage, source.settled = "boarding", False

    def goal(self, source: Passenger, target: None, world: World) -> str:
        return source.gate.name


class Depart(Interaction):
    duration = 0.0

    def trigger(self, source: Passenger, target: None, world: World) -> bool:
        return source.stage == "boarding" and source.y < GATES_AT

    def effect(self, source: Passenger, target: None, world: World) -> None:
        source.terminal.boarded += 1
        world.remove(source)
        world.after(0, come_in, source.terminal)


class Stroll(Walk):
    """To a shop that it can see, now and then, and otherwise to somewhere near its gate."""

    duration = 90.0
    within = 1.0

    def trigger(self, source: Passenger, target: None, world: World) -> bool:
        return not source.settled

    def begin(self, source: Passenger, target: None, world: World) -> None:
        source.stage, source.settled = "lounge", True

    def goal(self, source: Passenger, target: None, world: World) -> Any:
        if world.random.random() < 0.3 and (seen := source.perceive("shop")):
            return seen[0].body
        x0, y0, x1, y1 = seats(source.gate)
        return world.random.uniform(x0, x1), world.random.uniform(y0, y1), UPSTAIRS


class Linger(Interaction):
    def duration(self, source: Passenger, target: None, world: World) -> float:
        return world.random.uniform(5, 120)

    def effect(self, source: Passenger, target: None, world: World) -> None:
        source.settled = world.random.random() < 0.8


def seats(gate: Gate) -> tuple[float, float, float, float]:
    return gate.x - 6, GATES_AT + 3, gate.x + 6, GATES_AT + 19


def add_passenger(
    world: World, terminal: Terminal, stage: str, area: Any = None, z: float = 0.0
) -> Passenger:
    gate = world.random.choice(world.agents(Gate))
    return place(
        world,
        Passenger,
        area or seats(gate),
        z=z,
        heading=world.random.uniform(-pi, pi),
        terminal=terminal,
        gate=gate,
        stage=stage,
        settled=area is None,
        pace=min(max(world.random.normal(1.3, 0.2), 0.8), 1.9),
    )


def come_in(world: World, terminal: Terminal) -> None:
    try:  # A third have checked in at home.
        add_passenger(
            world, terminal, world.random.choice(["check-in"] * 2 + ["security"]), "way in"
        )
    except NoRoom:
        world.after(1.0, come_in, terminal)


def work_gate(world: World, gate: Gate, opening: bool) -> None:
    gate.open() if opening else gate.shut()
    world.after(BOARDING if opening else BETWEEN_FLIGHTS - BOARDING, work_gate, gate, not opening)


def spread(count: int, width: float, margin: float = 0.0) -> list[float]:
    return [margin + (k + 0.5) * (width - 2 * margin) / count for k in range(count)]


def draw_plan(width: float, scanners: list[float]) -> dict[str, Any]:
    features = []

    def add(kind: str, z: float, shape: str, points: Any, **properties: Any) -> None:
        geometry = {"type": shape, "coordinates": points}
        properties |= {"kind": kind, "elevation": z}
        features.append({"type": "Feature", "geometry": geometry, "properties": properties})

    def box(x0: float, y0: float, x1: float, y1: float) -> Any:
        return [[(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)]]

    for z in (0.0, UPSTAIRS):
        add("floor", z, "Polygon", box(0, 0, width, DEPTH))
    add("area", 0.0, "Polygon", box(width * 0.2, 0.5, width * 0.8, 3), name="way in")
    for x in spread(ceil(width / 30), width):
        add("stairs", 0.0, "LineString", [(x, 58), (x, 68)], to=UPSTAIRS, width=4)
    edges = [0, *(x + side for x in scanners for side in (-0.6, 0.6)), width]
    for left, right in zip(edges[::2], edges[1::2], strict=True):
        add(
            "wall",
            UPSTAIRS,
            "Polygon",
            box(left, SCANNERS_AT - 3, right, SCANNERS_AT - 1),
            height=2.2,
        )
    gates = spread(int(width // 14), width)
    add("wall", UPSTAIRS, "LineString", [(0, GATES_AT), (width, GATES_AT)])
    for x, beyond in pairwise(gates):
        add("wall", UPSTAIRS, "LineString", [((x + beyond) / 2, y) for y in (0, GATES_AT)])
    for number, x in enumerate(gates, 1):
        name = f"gate {number}"
        add("door", UPSTAIRS, "LineString", [(x - 0.8, GATES_AT), (x + 0.8, GATES_AT)], name=name)
        add("area", UPSTAIRS, "Polygon", box(x - 2, 0.3, x + 2, 1.5), name=name)
    return {"type": "FeatureCollection", "features": features}


def lay_line(world: World, x: float, y: float, z: float, step: float) -> list[Spot]:
    line: list[Spot] = []
    for k in range(SPOTS):
        line.append(world.spawn(Spot, (x, y + k * step), z=z, ahead=line[-1] if line else None))
    return line


def model(agents: int = 3000, check_in: float = 45.0, security: float = 15.0) -> Model:
    """`check_in` and `security` are the mean seconds that each passenger takes there."""
    check_parameters(model, locals(), positive="agents check_in security")
    if agents > 20_000:
        raise ModelError(f"agents must be at most 20,000, not {agents}.")
    count = ceil(agents / 60)
    width = max(count * 2.6 + 6, 18.0)
    desks, scanners = spread(count, width, 3), spread(ceil(count * 0.6), width, 3)
    ground = Ground(draw_plan(width, scanners), units="metres")

    def setup(world: World) -> None:
        lines = {
            "check-in": [lay_line(world, x, DESKS_AT - 1.3, 0.0, -PITCH) for x in desks],
            "security": [lay_line(world, x, SCANNERS_AT, UPSTAIRS, PITCH) for x in scanners],
        }
        terminal = world.spawn(Terminal, (width / 2, 0.5), lines=lines)
        for x in desks:
            world.spawn(Counter, (x, DESKS_AT), heading=0.0)
        for x in spread(int(width // 18), width):
            world.spawn(Shop, (x, GATES_AT + 22), z=UPSTAIRS)
        for k, name in enumerate(ground.doors):
            gate = world.spawn(Gate, name=name, state="shut")
            world.after(k * 0.382 % 1 * BETWEEN_FLIGHTS, work_gate, gate, True)
        for _ in range(agents):
            share, floor = world.random.random(), world.random.choice([0.0, UPSTAIRS])
            if share < 0.25:
                add_passenger(world, terminal, "check-in", (1, 1, width - 1, 24))
            elif share < 0.4:
                add_passenger(world, terminal, "security", (1, 46, width - 1, 57), floor)
            else:
                add_passenger(world, terminal, "lounge", z=UPSTAIRS)

    def at(stage: str) -> Any:
        return lambda world: sum(p.stage == stage for p in world.agents(Passenger) if p.spot)

    return Model(
        matrix=[
            Row(Passenger, Serve(name="CheckIn", stage="check-in", mean=check_in), priority=6),
            Row(Passenger, Serve(name="Screen", stage="security", mean=security), priority=6),
            Row(Passenger, GoOn(), priority=5),
            Row(Passenger, StepUp(), Spot, priority=4, within=next_spot, when_busy=WAIT),
            Row(Passenger, GoToHall(), priority=3),
            Row(Passenger, Depart(), priority=3),
            Row(Passenger, Board(), priority=2),
            Row(Passenger, Stroll(), priority=1),
            Row(Passenger, Linger()),
        ],
        setup=setup,
        space=Environment(ground=ground, refresh=0.2),
        measures={
            "at_check_in": at("check-in"),
            "at_security": at("security"),
            "in_lounge": lambda world: sum(p.stage == "lounge" for p in world.agents(Passenger)),
            "boarded": lambda world: world.agents(Terminal)[0].boarded,
        },
        looks={
            Passenger: lambda p, world: Look(COLOURS[p.stage], "circle", label=p.stage),
            Spot: Look("#c5cad3", "circle"),
            Counter: Look("#3d4653", "square"),
            Terminal: Look("#3d4653", "star", 1.5, "way in"),
            Shop: Look("purple", "square"),
        },
    )
