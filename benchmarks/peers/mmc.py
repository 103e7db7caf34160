# mypy: disable-error-code="import-not-found, import-untyped, untyped-decorator"
"""M/M/c queues, from empty. One customer comes in a unit of time, and the answer is the mean stay.

SimPy has two versions. The usual one has a process for each customer, and a `Resource`. The faster
one has a process for each server, and passes arrival times through a `Store`, as Cimba's does.
salabim too has a process for each server, as making a component costs it more than a whole visit.
"""

import random
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import cache
from statistics import fmean
from typing import Any

import simpy

from benchmarks.peers import Answers, Benchmark, Peer, whole
from evsim import Agent, Model, Simulation
from evsim.service import Arrivals, Exponential, Pathway, Roster, Step

STAY = "mean stay"


class Customer(Agent): ...


class Server(Agent): ...


@dataclass(frozen=True)
class Queue:
    servers: int
    service: float  # Its mean length.


def with_evsim(queue: Queue, seed: int, until: int, compiled: bool) -> Answers:
    rows = Pathway([Step("Serve", Exponential(queue.service), Server)]).rows(Customer)
    model = Model(rows, processes=[Arrivals(Customer, rate=1), Roster(Server, queue.servers)])
    statistics: Any = Simulation(model, seed=seed, compiled=compiled).run(until).statistics
    return {STAY: [statistics["Serve.stay.mean"]]}


def with_simpy(queue: Queue, seed: int, until: int) -> Answers:
    env, draw, rate = simpy.Environment(), random.Random(seed).expovariate, 1 / queue.service
    servers, stays = simpy.Resource(env, queue.servers), []

    def customer() -> Generator[simpy.Event, None, None]:
        came = env.now
        with servers.request() as turn:
            yield turn
            yield env.timeout(draw(rate))
        stays.append(env.now - came)

    def arrivals() -> Generator[simpy.Event, None, None]:
        while True:
            yield env.timeout(draw(1))
            env.process(customer())

    env.process(arrivals())
    env.run(until)
    return {STAY: [fmean(stays)]}


def with_simpy_store(queue: Queue, seed: int, until: int) -> Answers:
    env, draw, rate = simpy.Environment(), random.Random(seed).expovariate, 1 / queue.service
    line, stays = simpy.Store(env), []

    def server() -> Generator[simpy.Event, float, None]:
        while True:
            came = yield line.get()
            yield env.timeout(draw(rate))
            stays.append(env.now - came)

    def arrivals() -> Generator[simpy.Event, None, None]:
        while True:
            yield env.timeout(draw(1))
            line.put(env.now)

    for _ in range(queue.servers):
        env.process(server())
    env.process(arrivals())
    env.run(until)
    return {STAY: [fmean(stays)]}


def with_ciw(queue: Queue, seed: int, until: int) -> Answers:
    import ciw

    ciw.seed(seed)
    network = ciw.create_network(
        arrival_distributions=[ciw.dists.Exponential(1)],
        service_distributions=[ciw.dists.Exponential(1 / queue.service)],
        number_of_servers=[queue.servers],
    )
    simulation = ciw.Simulation(network)
    simulation.simulate_until_max_time(until)
    return {STAY: [fmean(r.exit_date - r.arrival_date for r in simulation.get_all_records())]}


def with_salabim(queue: Queue, seed: int, until: int) -> Answers:
    import salabim

    env = salabim.Environment(yieldless=False)
    draw, rate = random.Random(seed).expovariate, 1 / queue.service
    line: deque[float] = deque()
    idle, stays = [], []

    class Clerk(salabim.Component):
        def process(self) -> Iterator[Any]:
            while True:
                while not line:
                    idle.append(self)
                    yield self.passivate()
                came = line.popleft()
                yield self.hold(draw(rate))
                stays.append(env.now() - came)

    class Source(salabim.Component):
        def process(self) -> Iterator[Any]:
            while True:
                yield self.hold(draw(1))
                line.append(env.now())
                if idle:
                    idle.pop().activate()

    for _ in range(queue.servers):
        Clerk()
    Source()
    env.run(till=until)
    return {STAY: [fmean(stays)]}


@cache  # Cimba compiles each class once.
def cimba_model(queue: Queue) -> Any:
    import cimba

    service = queue.service

    class Station(cimba.Model):
        line: cimba.Store[float]
        total: float = 0.0
        served: int = 0
        stay: cimba.Output[float]

        @cimba.process
        def arrivals(self) -> None:
            while True:
                cimba.hold(cimba.random.exponential(1.0))
                self.line.put(cimba.now())

        @cimba.process(copies=queue.servers)
        def server(self) -> None:
            while True:
                came = self.line.get()
                cimba.hold(cimba.random.exponential(service))
                self.total += cimba.now() - came
                self.served += 1

        @cimba.on_end
        def report(self) -> None:
            self.stay = self.total / self.served

    return Station


def with_cimba(queue: Queue, seed: int, until: int) -> Answers:
    import cimba

    model = cimba_model(queue)()
    experiment = cimba.Experiment(model, window=cimba.Window(duration=until), seed=seed)
    return {STAY: experiment.run(workers=1, on_failure="raise")[model].stay[0].tolist()}


def benchmark(title: str, queue: Queue, until: int) -> Benchmark:
    peers = {
        "SimPy": Peer("simpy", whole(with_simpy, queue)),
        "SimPy, stores": Peer("simpy", whole(with_simpy_store, queue)),
        "Ciw": Peer("ciw", whole(with_ciw, queue)),
        "salabim": Peer("salabim", whole(with_salabim, queue)),
        "Cimba": Peer("cimba", whole(with_cimba, queue), compiled=True),
    }
    return Benchmark(title, until, whole(with_evsim, queue), peers, longer=20)


MM1 = benchmark("M/M/1", Queue(servers=1, service=0.8), until=10_000)
MM1000 = benchmark("M/M/1,000", Queue(servers=1000, service=980.0), until=10_000)
