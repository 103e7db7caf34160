"""Random networks of queues with the same inputs, customer by customer, against Ciw and SimPy."""

import random
from dataclasses import dataclass
from itertools import pairwise
from math import inf

import pytest
import simpy

from evsim import EXCLUSIVE, QUEUE, Agent, Interaction, Model, Row, Simulation

END = 10_000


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


def network(seed, after_interrupt=None, impatient=False, most_servers=3):
    draw, now, customers = random.Random(seed), 0.0, []
    servers = [draw.randint(1, most_servers) for _ in range(draw.randint(1, 4))]
    for _ in range(60):
        now += draw.expovariate(0.45 * len(servers))
        nodes = [0, *draw.choices(range(len(servers)), k=draw.randint(0, 3))]
        route = [Visit(n, draw.expovariate(1 / servers[n]), draw.uniform(0.1, 9)) for n in nodes]
        customers.append((now, draw.randrange(3), route))
    return Network(servers, customers, after_interrupt, impatient)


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
        for family, count in zip(families, net.servers, strict=True):
            for _ in range(count):
                world.spawn(family)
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
    Simulation(Model(rows, setup), every=END).run(END)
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

    size, kinds = len(net.servers), {f"class {kind}": kind for kind in range(3)}
    patience = [OfVisit("patience") if net.impatient else None] * size
    simulation = ciw.Simulation(
        ciw.create_network(
            arrival_distributions={name: arrivals(kind) for name, kind in kinds.items()},
            service_distributions={name: [OfVisit("service")] * size for name in kinds},
            reneging_time_distributions=dict.fromkeys(kinds, patience),
            routing={name: ciw.routing.ProcessBased(route) for name in kinds},
            number_of_servers=net.servers,
            priority_classes=(kinds, [net.after_interrupt or False] * size),
        )
    )
    simulation.simulate_until_max_time(END)
    times = [[] for _ in net.customers]
    for record in sorted(simulation.get_all_records(), key=lambda record: record.exit_date):
        if sign := {"service": 1, "renege": -1}.get(record.record_type):
            times[record.id_number - 1].append(sign * record.exit_date)
    return times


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


def test_each_option_changes_the_times():
    found = [in_evsim(network(1, **options)) for options in CASES]
    assert all(found.count(times) == 1 for times in found)
