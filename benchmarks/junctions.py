"""A crossroads and a roundabout beside SUMO, and a minor road beside gap-acceptance theory.

Both programs get the same roads, arrivals and drivers: the Intelligent Driver Model with a
`Vehicle`'s defaults. SUMO needs `sumo` and `netconvert` on the path.
"""

import random
import resource
import shutil
import subprocess
import time
from cmath import rect
from collections import deque
from dataclasses import dataclass
from itertools import pairwise
from math import exp, inf, nan, pi
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

from evsim import Model, Row, Simulation, World
from evsim.bodies import Drive, Environment, Junction, NoRoom, Roads, Vehicle

ARM, BEYOND, RADIUS, LANE = 300.0, 100.0, 20.0, 3.5
MIDDLE = complex(ARM, ARM)
STEP, WARMUP, UNTIL, GREEN, AMBER = 0.2, 120, 900, 30, 3
SEEDS = range(3)
EAST, NORTH, WEST, SOUTH = range(4)


@dataclass(frozen=True)
class Case:
    """Everybody goes straight on. The roads from the east and the west are the major ones."""

    name: str
    kind: str  # "lights", "give way", "stop" or "roundabout".
    demand: tuple[float, float, float, float] = (0, 0, 0, 0)  # An hour, from each arm.
    counted: tuple[int, ...] = (EAST, NORTH, WEST, SOUTH)
    queue: int = 0  # Standing at the start, on each major arm.

    @property
    def until(self) -> int:
        return 90 if self.queue else UNTIL


CASES = [
    Case("A queue leaves on green, and so does the opposite one", "give way", queue=30),
    Case("Lights, 400 an hour on each arm", "lights", (400,) * 4),
    Case("Lights, saturated", "lights", (1100,) * 4),
    Case("A minor road, saturated, across 600 an hour", "give way", (300, 1100, 300, 0), (NORTH,)),
    Case("A roundabout, 300 an hour on each arm", "roundabout", (300,) * 4),
    Case("A roundabout, saturated", "roundabout", (1100,) * 4),
]


@dataclass
class Trip:
    arm: int
    due: float
    far: float = ARM - 10  # From the middle.
    began: float = inf
    crossed: float = inf
    ended: float = inf


def trips_of(case: Case, seed: int) -> list[Trip]:
    draw = random.Random(seed)
    trips = [Trip(arm, 0, 10 + 6.6 * k) for arm in (EAST, WEST) for k in range(case.queue)]
    for arm, rate in enumerate(case.demand):
        due = 0.0
        while rate and (due := due + draw.expovariate(rate / 3600)) < case.until:
            trips.append(Trip(arm, due))
    return sorted(trips, key=lambda trip: trip.due)


def point(arm: float, far: float, left: float = 0.0) -> tuple[float, float]:
    at = MIDDLE + complex(far, left) * rect(1, arm * pi / 2)
    return round(at.real, 6), round(at.imag, 6)


def feature(kind: str, coordinates: Any, **tags: Any) -> dict[str, Any]:
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": tags}


class Car(Vehicle):
    trip: Any = None


def in_evsim(case: Case, trips: list[Trip]) -> float:
    """Fills in the trips' times, and gives the CPU seconds."""
    inner = RADIUS * (case.kind == "roundabout")
    features = [
        feature("LineString", [point(arm, inner), point(arm, ARM)], highway=kind, maxspeed=50)
        for arm, kind in enumerate(["primary", "residential"] * 2)
    ]
    if inner:
        ring = [point(k / 6, RADIUS) for k in [*range(24), 0]]
        features.append(feature("LineString", ring, junction="roundabout", highway="primary"))
    if case.kind == "stop":
        features += [feature("Point", point(arm, 10), highway="stop") for arm in (NORTH, SOUTH)]
    pending = [deque(trip for trip in trips if trip.arm == arm) for arm in range(4)]

    def come_and_go(world: World) -> None:
        for car in world.agents(Car):
            trip = car.trip
            past = -((complex(car.x, car.y) - MIDDLE) * rect(1, -trip.arm * pi / 2)).real
            if past > 0:
                trip.crossed = min(trip.crossed, world.now - past / car.speed if car.speed else inf)
            if past > BEYOND:
                trip.ended = world.now
                world.remove(car)
        for queue in pending:
            while queue and (trip := queue[0]).due <= world.now:
                try:
                    world.spawn(Car, point(trip.arm, trip.far, LANE / 2), trip=trip)
                except NoRoom:
                    break
                queue.popleft().began = world.now

    def setup(world: World) -> None:
        for junction in Junction.spawn_all(world):
            if case.kind == "lights" and len(junction.segments) == 4:
                junction.add_lights(GREEN, AMBER)
        world.every(2 * STEP, come_and_go)

    start = time.process_time()
    space = Environment(roads=Roads(features, units="metres"), refresh=STEP)
    Simulation(Model([Junction.row(Car), Row(Car, Drive())], setup, space)).run(case.until)
    return time.process_time() - start


def in_sumo(case: Case, trips: list[Trip]) -> float:
    """The same. Building the network is not timed."""
    ring = case.kind == "roundabout"
    kind = "traffic_light" if case.kind == "lights" else "priority"
    nodes = [] if ring else [f'<node id="m" x="{ARM}" y="{ARM}" type="{kind}"/>']
    edges = []
    road = f'speed="{50 / 3.6}" width="{LANE}"'
    for arm in range(4):
        inner, rank = f"r{arm}" if ring else "m", f'priority="{2 - arm % 2}"'
        for name, far in [(f"a{arm}", ARM), *[(inner, RADIUS)] * ring]:
            nodes.append('<node id="{}" x="{}" y="{}"/>'.format(name, *point(arm, far)))
        edges.append(f'<edge id="in{arm}" from="a{arm}" to="{inner}" {rank} {road}/>')
        edges.append(f'<edge id="out{arm}" from="{inner}" to="a{arm}" {rank} {road}/>')
        if ring:
            shape = " ".join("{},{}".format(*point(arm + k / 6, RADIUS)) for k in range(7))
            ends = f'from="r{arm}" to="r{(arm + 1) % 4}" spreadType="center"'
            edges.append(f'<edge id="ring{arm}" {ends} shape="{shape}" {road}/>')
    edges += ['<roundabout nodes="r0 r1 r2 r3" edges="ring0 ring1 ring2 ring3"/>'] * ring
    vehicles = [
        f'<vType id="car" carFollowModel="IDM" accel="{Car.acceleration}" tau="{Car.headway}" '
        f'decel="{Car.deceleration}" minGap="{Car.gap}" length="{Car.length}" speedDev="0"/>'
    ]
    for number, trip in enumerate(trips):
        between = [f"ring{(trip.arm + k) % 4}" for k in range(2 * ring)]
        route = " ".join([f"in{trip.arm}", *between, f"out{(trip.arm + 2) % 4}"])
        vehicles.append(
            f'<vehicle id="{number}" type="car" depart="{trip.due:.2f}" departSpeed="0" '
            f'departPos="{ARM - trip.far + Car.length / 2}" arrivalPos="{BEYOND - ARM}">'
            f'<route edges="{route}"/></vehicle>'
        )
    with TemporaryDirectory() as folder:
        for name, lines in (("nodes", nodes), ("edges", edges), ("routes", vehicles)):
            Path(folder, f"{name}.xml").write_text(f"<{name}>{''.join(lines)}</{name}>")

        def run(command: str) -> float:
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            words = [*command.split(), "--xml-validation", "never", "--xml-validation.net", "never"]
            subprocess.run(words, cwd=folder, check=True, capture_output=True)
            return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])

        run(
            "netconvert -n nodes.xml -e edges.xml -o net.xml --no-turnarounds "
            f"--tls.green.time {GREEN} --tls.yellow.time {AMBER} --tls.left-green.time 0"
        )
        seconds = run(
            f"sumo -n net.xml -r routes.xml --step-length {STEP} --end {case.until} --no-step-log "
            "--time-to-teleport -1 --xml-validation.routes never --vehroute-output out.xml "
            "--vehroute-output.exit-times --vehroute-output.write-unfinished"
        )
        for vehicle in ElementTree.parse(Path(folder, "out.xml")).iter("vehicle"):
            trip = trips[int(vehicle.attrib["id"])]
            exits = [float(t) for t in vehicle[0].get("exitTimes", "").split() if float(t) >= 0]
            trip.began, trip.crossed = float(vehicle.attrib["depart"]), min(exits, default=inf)
            trip.ended = float(vehicle.get("arrival", inf))
    return seconds


def flow(case: Case, trips: list[Trip]) -> float:
    """An hour, in one lane. A queue is timed from its 5th vehicle to its 25th."""
    if case.queue:
        times = [sorted(t.crossed for t in trips if t.arm == arm) for arm in (EAST, WEST)]
        return fmean(3600 * 20 / (each[24] - each[4]) for each in times)
    count = sum(WARMUP <= t.crossed < UNTIL for t in trips if t.arm in case.counted)
    return 3600 * count / (UNTIL - WARMUP) / len(case.counted)


def measure(program: Any, case: Case) -> tuple[float, float, float]:
    """The flow, the mean speed over a trip, and the CPU seconds of one run."""
    found = []
    for seed in SEEDS[: 1 if case.queue else None]:
        seconds = program(case, trips := trips_of(case, seed))
        done = [t for t in trips if t.arm in case.counted and t.began > WARMUP and t.ended < inf]
        took = sum(t.ended - t.began for t in done)
        speed = sum(t.far + BEYOND for t in done) / took if done else nan
        found.append((flow(case, trips), speed, seconds))
    return tuple(map(fmean, zip(*found, strict=True)))  # type: ignore[return-value]


def gap_acceptance() -> None:
    """A queue at a stop sign crosses one random stream.

    Harders's formula has the critical gap, and a follow-up time, which is here that of the same
    queue with nothing to cross. It supposes gaps of any length, however short, so the last column
    applies the same two times to the gaps that the stream really left.
    """

    def run(major: float) -> tuple[float, list[float]]:
        """The capacity, and the major stream's headways."""
        case, flows, gaps = Case("", "stop", (major, 1100, 0, 0), (NORTH,)), [], []
        for seed in SEEDS:
            in_evsim(case, trips := trips_of(case, seed))
            flows.append(flow(case, trips))
            times = sorted(t.crossed for t in trips if t.arm == EAST and WARMUP < t.crossed < inf)
            gaps += [b - a for a, b in pairwise(times)]
        return fmean(flows), gaps

    critical, follow_up = 6.5, 3600 / run(0)[0]
    print(f"\nAt a stop sign: critical gap {critical:.1f} s, follow-up time {follow_up:.1f} s\n")
    print("| major stream, an hour | minor road's capacity | by Harders's formula | by its gaps |")
    print("|--:|--:|--:|--:|")
    for major in (300, 600):
        q, (capacity, gaps) = major / 3600, run(major)
        theory = major * exp(-q * critical) / (1 - exp(-q * follow_up))
        fitting = sum(max((gap - critical) // follow_up + 1, 0) for gap in gaps)
        print(f"| {major} | {capacity:.0f} | {theory:.0f} | {3600 * fitting / sum(gaps):.0f} |")


def main() -> None:
    has_sumo = shutil.which("sumo") and shutil.which("netconvert")
    print("| case | flow in a lane, an hour | SUMO's | m/s | SUMO's | CPU s | SUMO's |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for case in CASES:
        ours, theirs = measure(in_evsim, case), measure(in_sumo, case) if has_sumo else None
        cells = []
        for k, digits in enumerate((0, 1, 2)):
            cells += [f"{ours[k]:,.{digits}f}", f"{theirs[k]:,.{digits}f}" if theirs else "missing"]
        print(f"| {case.name} | {' | '.join(cells).replace('nan', '')} |", flush=True)
    gap_acceptance()


if __name__ == "__main__":
    main()
