"""Random networks of queues with the same inputs, customer by customer, against Ciw and SimPy."""

import random
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from math import inf

import pytest
import simpy

from evsim import EXCLUSIVE, QUEUE, Agent, Interaction, Model, Row, Simulation
from evsim.service import Arrivals, Breakdowns, Roster

END = 1000


@dataclass
class Visit:
    node: int
    service: float
    patience: float


@dataclass
class Network:
    servers: list[int]
    customers: list[tuple[float, int, list[Visit]]]  # When each comes, its class and its route.
    after_interrupt: str | None  # None for no pre-emption.
    impatient: bool
    shifts: list[list[tuple[float, int]]] | None = None  # For each node: a length and a head count.
    written_as: str | None = None  # How evsim is told of them.
    buffers: list[int] | None = None  # For each node, the room to wait.


def network(seed, after_interrupt=None, impatient=False, most_servers=3):
    draw, now, customers = random.Random(seed), 0.0, []
    servers = [draw.randint(1, most_servers) for _ in range(draw.randint(1, 4))]
    for _ in range(60):
        now += draw.expovariate(0.45 * len(servers))
        nodes = [0, *draw.choices(range(len(servers)), k=draw.randint(0, 3))]
        route = [Visit(n, draw.expovariate(1 / servers[n]), draw.uniform(0.1, 9)) for n in nodes]
        customers.append((now, draw.randrange(3), route))
    return Network(servers, customers, after_interrupt, impatient)


def with_shifts(seed, written_as, **options):
    """Ciw brings a new crew for each shift. A roster keeps its own, so there shifts have gaps."""
    net, draw = network(seed, **options), random.Random(seed)
    if written_as == "crews":
        counts = [[count + 1, draw.randint(0, 2), draw.randint(0, 3)] for count in net.servers]
    else:
        counts = [[count + 1, 0] for count in net.servers]
    shifts = [[(draw.uniform(4, 9) + 9 * (n > 1), n) for n in each] for each in counts]
    if net.after_interrupt:  # Ciw puts the interrupted before all others, whatever their class.
        net.customers = [(came, 0, route) for came, _, route in net.customers]
    return replace(net, shifts=shifts, written_as=written_as)


def with_buffers(seed):
    """No route goes back, so blocking cannot deadlock."""
    net, draw = network(seed), random.Random(seed)
    for _, _, route in net.customers:
        route[:] = sorted({visit.node: visit for visit in route}.values(), key=lambda v: v.node)
    return replace(net, buffers=[6, *(draw.randint(0, 2) for _ in net.servers[1:])])


def staffing(net, families):
    """The processes that give each node its servers."""
    for node, family in enumerate(families):
        if net.shifts is None:
            yield Roster(family, net.servers[node])
        elif net.written_as != "crews":
            (up, count), (down, _) = net.shifts[node]
            if net.written_as == "roster":
                yield Roster(family, [(0, count), (up, 0)], up + down, interrupt=True)
            else:
                yield from (Roster(family, count), Breakdowns(family, up, down))


def change_crew(world, family, shifts, crew, interrupt):
    for member in crew:
        world.off_duty(member, interrupt=interrupt)
    crew = [world.spawn(family) for _ in range(shifts[0][1])]
    world.after(shifts[0][0], change_crew, family, [*shifts[1:], shifts[0]], crew, interrupt)


def in_evsim(net):
    """For each customer, when each of its visits ended, as a negative time if it gave up."""
    times = [[] for _ in net.customers]

    class Customer(Agent):
        number: int = 0
        kind: int = 0
        route: tuple = ()

    class Use(Interaction):
        occupancy, interruptible, after_interrupt = EXCLUSIVE, True, net.after_interrupt
        node: int

        def trigger(self, source, target, world):
            return source.route[0].node == self.node

        def duration(self, source, target, world):
            return source.route[0].service

        def effect(self, source, target, world):
            times[source.number].append(world.now)
            source.route = source.route[1:]
            if not source.route:
                world.remove(source)

        def abandon(self, source, target, world, progress):
            times[source.number].append(-world.now)
            world.remove(source)

    def arrive(world, number, kind, route):
        world.spawn(Customer, number=number, kind=kind, route=tuple(route))

    def setup(world):
        for node, family in enumerate(families if net.written_as == "crews" else ()):
            change_crew(world, family, net.shifts[node], [], bool(net.after_interrupt))
        for number, (time, *rest) in enumerate(net.customers):
            world.at(time, arrive, number, *rest)

    families = [type(f"Server{node}", (Agent,), {}) for node in range(len(net.servers))]
    options = {
        "when_busy": QUEUE,
        "urgency": lambda source, target, world: -source.kind,
        "preempts": net.after_interrupt is not None,
        "patience": (lambda s, t, w: s.route[0].patience) if net.impatient else None,
    }
    rows = [Row(Customer, Use(node=n), family, **options) for n, family in enumerate(families)]
    Simulation(Model(rows, setup, processes=[*staffing(net, families)]), every=END).run(END)
    return times


def in_evsim_with_buffers(net):
    """A customer keeps its place at a node, and its server, until it has a place at the next."""
    times = [[] for _ in net.customers]

    class Customer(Agent):
        number: int = 0
        kind: int = 0
        route: tuple = ()
        kept: tuple = ()

    def move_on(source, world):
        if source.kept:
            times[source.number].append(world.now)
        for agent in source.kept:
            world.release(agent)

    class Enter(Interaction):
        occupancy, keeps, duration = EXCLUSIVE, True, 0
        node: int

        def trigger(self, source, target, world):
            return source.route[0].node == self.node and len(source.kept) != 1

        def effect(self, source, target, world):
            move_on(source, world)
            source.kept = (target,)

        def abandon(self, source, target, world, progress):
            times[source.number].append(-world.now)
            world.remove(source)

    class Use(Interaction):
        occupancy, keeps = EXCLUSIVE, True
        node: int

        def trigger(self, source, target, world):
            return source.route[0].node == self.node and len(source.kept) == 1

        def duration(self, source, target, world):
            return source.route[0].service

        def effect(self, source, target, world):
            source.route, source.kept = source.route[1:], (*source.kept, target)
            if not source.route:
                move_on(source, world)
                world.remove(source)

    def urgency(source, target, world):
        return -source.kind

    rows, processes = [], []
    for node, (count, room) in enumerate(zip(net.servers, net.buffers, strict=True)):
        place, server = (type(f"{name}{node}", (Agent,), {}) for name in ("Place", "Server"))
        patience = None if node else 0
        rows.append(Row(Customer, Enter(node=node), place, when_busy=QUEUE, patience=patience))
        rows.append(Row(Customer, Use(node=node), server, when_busy=QUEUE, urgency=urgency))
        processes += [Roster(place, count + room), Roster(server, count)]
    fields = (
        {"number": number, "kind": kind, "route": tuple(route)}
        for number, (_, kind, route) in enumerate(net.customers)
    )
    came = [time for time, _, _ in net.customers]
    processes.append(Arrivals(Customer, times=came, fields=lambda world: next(fields)))
    Simulation(Model(rows, processes=processes), every=END).run(END)
    return times


def in_simpy(net):
    env, times = simpy.Environment(), [[] for _ in net.customers]
    nodes = [simpy.PreemptiveResource(env, count) for count in net.servers]

    def customer(number, came, kind, route):
        yield env.timeout(came)
        for visit in route:
            # The time in the priority keeps its place after an interruption.
            priority, left, first = (kind, env.now), visit.service, True
            while left:
                with nodes[visit.node].request(priority, bool(net.after_interrupt)) as turn:
                    started = None
                    try:
                        if first and net.impatient:
                            if turn not in (yield turn | env.timeout(visit.patience)):
                                times[number].append(-env.now)
                                return
                        else:
                            yield turn
                        started, first = env.now, False
                        yield env.timeout(left)
                        left = 0
                    except simpy.Interrupt:
                        first = False  # Even if it comes at the instant of the start.
                        if net.after_interrupt == "resume" and started is not None:
                            left -= env.now - started
            times[number].append(env.now)
            yield env.timeout(0)  # So that its server goes to the queue first.

    for number, given in enumerate(net.customers):
        env.process(customer(number, *given))
    env.run()
    return times


def in_ciw(net):
    import ciw

    def visit_of(individual):
        done = sum(record.record_type == "service" for record in individual.data_records)
        return net.customers[individual.id_number - 1][2][done]

    class OfVisit(ciw.dists.Distribution):
        def __init__(self, field):
            self.field = field

        def sample(self, t=None, ind=None):
            return getattr(visit_of(ind), self.field)

    def arrivals(kind):
        came = [0, *(time for time, of, _ in net.customers if of == kind), inf]
        gaps = ciw.dists.Sequential([b - a for a, b in pairwise(came)])
        return [gaps, *[None] * (size - 1)]

    def route(individual, simulation):
        return [visit.node + 1 for visit in net.customers[individual.id_number - 1][2][1:]]

    def schedule(shifts):
        lengths, counts = zip(*shifts, strict=True)
        return ciw.Schedule([*counts], [*accumulate(lengths)], net.after_interrupt or False)

    size, kinds = len(net.servers), {f"class {kind}": kind for kind in range(3)}
    patience = [OfVisit("patience") if net.impatient else None] * size
    simulation = ciw.Simulation(
        ciw.create_network(
            arrival_distributions={name: arrivals(kind) for name, kind in kinds.items()},
            service_distributions={name: [OfVisit("service")] * size for name in kinds},
            reneging_time_distributions=dict.fromkeys(kinds, patience),
            routing={name: ciw.routing.ProcessBased(route) for name in kinds},
            number_of_servers=[*map(schedule, net.shifts)] if net.shifts else net.servers,
            queue_capacities=net.buffers or [inf] * size,
            priority_classes=(kinds, [net.after_interrupt or False] * size),
        )
    )
    simulation.simulate_until_max_time(END)
    times = [[] for _ in net.customers]
    for record in sorted(simulation.get_all_records(), key=lambda record: record.exit_date):
        if sign := {"service": 1, "renege": -1, "rejection": -1}.get(record.record_type):
            times[record.id_number - 1].append(sign * record.exit_date)
    return times


@dataclass
class Oven:
    least: int
    most: int
    linger: float
    arrivals: list[float]
    bakes: list[float]


def oven(seed):
    draw = random.Random(seed)
    least, arrivals = draw.randint(1, 3), [*accumulate(draw.expovariate(1) for _ in range(60))]
    bakes = [draw.expovariate(0.5) for _ in arrivals]
    return Oven(least, least + draw.randint(1, 3), draw.uniform(0, 4), arrivals, bakes)


def loads_in_evsim(given):
    """When each part, in the order of arrival, is baked."""
    Part, Kiln = (type(name, (Agent,), {}) for name in ("Part", "Kiln"))
    done, bakes = {}, iter(given.bakes)

    def unload(source, parts, world):
        for part in parts:
            done[part.id] = world.now
            world.remove(part)

    bake = Interaction(occupancy=EXCLUSIVE, duration=lambda s, t, w: next(bakes), effect=unload)
    row = Row(
        Kiln, bake, Part, when_busy=QUEUE, count=(given.least, given.most), linger=given.linger
    )
    processes = [Roster(Kiln, 1), Arrivals(Part, times=given.arrivals)]
    Simulation(Model([row], processes=processes), every=END).run(END)
    return [done[id] for id in sorted(done)]


def loads_in_simpy(given):
    env, done = simpy.Environment(), []
    store = simpy.Store(env)

    def bake():
        for length in given.bakes:
            for _ in range(given.least):
                yield store.get()
            load, enough = given.least, env.timeout(given.linger)
            while load < given.most:
                with store.get() as part:
                    if part not in (yield part | enough):
                        break
                load += 1
            yield env.timeout(length)
            done.extend([env.now] * load)

    for time in given.arrivals:
        env.timeout(time).callbacks.append(store.put)
    env.process(bake())
    env.run()
    return done


def assert_same(ours, theirs):
    assert ours == [pytest.approx(each, abs=1e-6) for each in theirs]


CASES = [{}, {"impatient": True}, {"after_interrupt": "resume"}, {"after_interrupt": "restart"}]


@pytest.mark.parametrize("options", CASES, ids=str)
def test_every_customers_times_equal_ciws(options):
    for seed in range(12):
        net = network(seed, **options)
        assert_same(in_evsim(net), in_ciw(net))


@pytest.mark.parametrize("options", [*CASES, CASES[1] | CASES[2]], ids=str)
def test_every_customers_times_equal_simpys(options):
    # Of equally urgent users SimPy pre-empts the latest to ask, and we the latest to start.
    most_servers = 1 if "after_interrupt" in options else 3
    for seed in range(12):
        net = network(seed, **options, most_servers=most_servers)
        assert_same(in_evsim(net), in_simpy(net))


SHIFTS = [("crews", options) for options in CASES]
SHIFTS += [(form, options) for form in ("roster", "breakdowns") for options in CASES[2:]]


@pytest.mark.parametrize(("written_as", "options"), SHIFTS, ids=str)
def test_with_shifts_they_equal_ciws(written_as, options):
    for seed in range(5):
        net = with_shifts(seed, written_as, **options)
        assert_same(in_evsim(net), in_ciw(net))


def test_with_blocking_and_rejection_they_equal_ciws():
    blocked = rejected = 0
    for seed in range(12):
        net = with_buffers(seed)
        times = in_evsim_with_buffers(net)
        assert_same(times, in_ciw(net))
        rejected += sum(each[0] < 0 for each in times)
        blocked += times != in_evsim_with_buffers(
            replace(net, buffers=[6, 99, 99, 99][: len(net.servers)])
        )
    assert blocked > 3 and rejected > 30


def test_batches_equal_simpys():
    for seed in range(20):
        assert_same(loads_in_evsim(oven(seed)), loads_in_simpy(oven(seed)))


def test_each_option_changes_the_times():
    found = [in_evsim(network(1, **options)) for options in CASES]
    assert all(found.count(times) == 1 for times in found)
