# mypy: disable-error-code="import-not-found, import-untyped, untyped-decorator"
"""The bundled `clinic`: many replications of one short day, each with its set-up.

The answer is the mean time in the centre of the minor cases who have left. As in `mmc`, SimPy has
a version with resources and one with stores.
"""

import random
from collections import deque
from collections.abc import Callable, Generator, Iterator
from functools import cache, partial
from math import log, sqrt
from statistics import fmean
from typing import Any

import simpy

import evsim.scenarios.clinic as scenario
from benchmarks.peers import Answers, Benchmark, Peer, whole
from evsim import Model, Simulation

STAY = "mean stay of a minor case"
UNTIL = scenario.UNTIL
RATES = tuple(scenario.HOURLY[hour % 18] / 60 for hour in range(UNTIL // 60))
TRAUMA, TREATED, EXAM_SD = 0.12, 0.6, sqrt(3)
PLACES = NURSE, CLERK, EXAM_ROOM, CUBICLE, TRAUMA_ROOM, BAY = range(6)
COUNTS = (1, 1, 3, 1, 2, 1)


def of_logarithm(mean: float, variance: float) -> tuple[float, float]:
    spread = log(1 + variance / mean**2)
    return log(mean) - spread / 2, sqrt(spread)


REGISTER, TREAT, TREAT_TRAUMA = of_logarithm(5, 2), of_logarithm(13.3, 2), of_logarithm(30, 4)


def with_evsim(seed: int, replications: int, compiled: bool) -> Answers:
    full = scenario.model()
    model = Model(full.matrix, processes=full.processes)

    def day(seed: int) -> Any:
        result = Simulation(model, seed=seed, compiled=compiled).run(UNTIL)
        return result.statistics["Minor.lifetime.mean"]

    return replicate(day, seed, replications)


def replicate(day: Callable[[int], float], seed: int, replications: int) -> Answers:
    return {STAY: [day(seed * replications + i) for i in range(replications)]}


def gaps(rng: random.Random) -> Iterator[float]:
    """The times between arrivals. A Poisson process has no memory, so each hour starts afresh."""
    last = 0.0
    for hour, rate in enumerate(RATES):
        time = 60.0 * hour
        while (time := time + rng.expovariate(rate)) < 60 * (hour + 1):
            yield time - last
            last = time


def services(rng: random.Random) -> list[Callable[[], float]]:
    """What draws the length of a service, for each place."""
    return [
        partial(rng.expovariate, 1 / 3),
        partial(rng.lognormvariate, *REGISTER),
        lambda: max(0.5, rng.gauss(16, EXAM_SD)),
        partial(rng.lognormvariate, *TREAT),
        partial(rng.expovariate, 1 / 90),
        partial(rng.lognormvariate, *TREAT_TRAUMA),
    ]


def route(rng: random.Random) -> tuple[int, ...]:
    if rng.random() < TRAUMA:
        return NURSE, TRAUMA_ROOM, BAY
    if rng.random() < TREATED:
        return NURSE, CLERK, EXAM_ROOM, CUBICLE
    return NURSE, CLERK, EXAM_ROOM


def simpy_day(seed: int) -> float:
    env, rng, stays = simpy.Environment(), random.Random(seed), []
    places, lengths = [simpy.Resource(env, count) for count in COUNTS], services(rng)

    def patient() -> Generator[simpy.Event, None, None]:
        came = env.now
        for place in route(rng):
            with places[place].request() as turn:
                yield turn
                yield env.timeout(lengths[place]())
        if place != BAY:
            stays.append(env.now - came)

    def arrivals() -> Generator[simpy.Event, None, None]:
        for gap in gaps(rng):
            yield env.timeout(gap)
            env.process(patient())

    env.process(arrivals())
    env.run(UNTIL)
    return fmean(stays)


def simpy_store_day(seed: int) -> float:
    env, rng, stays = simpy.Environment(), random.Random(seed), []
    lines, lengths = [simpy.Store(env) for _ in PLACES], services(rng)

    def server(place: int) -> Generator[simpy.Event, Any, None]:
        line, length = lines[place], lengths[place]
        while True:
            came, ahead = patient = yield line.get()
            yield env.timeout(length())
            if (following := next(ahead, None)) is not None:
                lines[following].put(patient)
            elif place != BAY:
                stays.append(env.now - came)

    def arrivals() -> Generator[simpy.Event, None, None]:
        for gap in gaps(rng):
            yield env.timeout(gap)
            ahead = iter(route(rng))
            lines[next(ahead)].put((env.now, ahead))

    for place in PLACES:
        for _ in range(COUNTS[place]):
            env.process(server(place))
    env.process(arrivals())
    env.run(UNTIL)
    return fmean(stays)


def ciw_day(seed: int) -> float:
    import ciw

    ciw.seed(seed)
    dists = ciw.dists
    routing = [[0.0] * len(PLACES) for _ in PLACES]
    routing[NURSE][CLERK], routing[NURSE][TRAUMA_ROOM] = 1 - TRAUMA, TRAUMA
    routing[CLERK][EXAM_ROOM] = routing[TRAUMA_ROOM][BAY] = 1.0
    routing[EXAM_ROOM][CUBICLE] = TREATED
    arrivals = dists.PoissonIntervals(RATES, list(range(60, UNTIL + 1, 60)), UNTIL)
    network = ciw.create_network(
        arrival_distributions=[arrivals] + [None] * (len(PLACES) - 1),
        service_distributions=[
            dists.Exponential(1 / 3),
            dists.Lognormal(*REGISTER),
            dists.Normal(16, EXAM_SD),  # The floor is nine standard deviations away.
            dists.Lognormal(*TREAT),
            dists.Exponential(1 / 90),
            dists.Lognormal(*TREAT_TRAUMA),
        ],
        number_of_servers=list(COUNTS),
        routing=routing,
    )
    simulation = ciw.Simulation(network)
    simulation.simulate_until_max_time(UNTIL)
    visits = (patient.data_records for patient in simulation.nodes[-1].all_individuals)
    return fmean(v[-1].exit_date - v[0].arrival_date for v in visits if v[-1].node != BAY + 1)


def salabim_day(seed: int) -> float:
    import salabim

    env, rng, stays = salabim.Environment(yieldless=False), random.Random(seed), []
    lines: list[deque[Any]] = [deque() for _ in PLACES]
    idle: list[list[Any]] = [[] for _ in PLACES]
    lengths = services(rng)

    def join(place: int, patient: tuple[float, Iterator[int]]) -> None:
        lines[place].append(patient)
        if idle[place]:
            idle[place].pop().activate()

    class Server(salabim.Component):
        def process(self, place: int) -> Iterator[Any]:
            while True:
                while not lines[place]:
                    idle[place].append(self)
                    yield self.passivate()
                came, ahead = patient = lines[place].popleft()
                yield self.hold(lengths[place]())
                if (following := next(ahead, None)) is not None:
                    join(following, patient)
                elif place != BAY:
                    stays.append(env.now() - came)

    class Source(salabim.Component):
        def process(self) -> Iterator[Any]:
            for gap in gaps(rng):
                yield self.hold(gap)
                ahead = iter(route(rng))
                join(next(ahead), (env.now(), ahead))

    for place in PLACES:
        for _ in range(COUNTS[place]):
            Server(place=place)
    Source()
    env.run(till=UNTIL)
    return fmean(stays)


@cache  # Cimba compiles each class once.
def cimba_model() -> Any:
    import cimba
    from cimba import hold, now
    from cimba.random import bernoulli, exponential, lognormal, normal

    class Centre(cimba.Model):
        triage: cimba.Store[float]
        registration: cimba.Store[float]
        examination: cimba.Store[float]
        treatment: cimba.Store[float]
        stabilisation: cimba.Store[float]
        trauma_treatment: cimba.Store[float]
        total: float = 0.0
        left: int = 0
        stay: cimba.Output[float]

        @cimba.process
        def arrivals(self) -> None:
            for hour in range(len(RATES)):
                time = 60.0 * hour + exponential(1 / RATES[hour])
                while time < 60 * (hour + 1):
                    hold(time - now())
                    self.triage.put(time)
                    time += exponential(1 / RATES[hour])

        @cimba.process
        def nurse(self) -> None:
            while True:
                came = self.triage.get()
                hold(exponential(3.0))
                if bernoulli(TRAUMA):
                    self.stabilisation.put(came)
                else:
                    self.registration.put(came)

        @cimba.process
        def clerk(self) -> None:
            while True:
                came = self.registration.get()
                hold(lognormal(REGISTER[0], REGISTER[1]))
                self.examination.put(came)

        @cimba.process(copies=COUNTS[EXAM_ROOM])
        def exam_room(self) -> None:
            while True:
                came = self.examination.get()
                hold(max(0.5, normal(16.0, EXAM_SD)))
                if bernoulli(TREATED):
                    self.treatment.put(came)
                else:
                    self.total += now() - came
                    self.left += 1

        @cimba.process
        def cubicle(self) -> None:
            while True:
                came = self.treatment.get()
                hold(lognormal(TREAT[0], TREAT[1]))
                self.total += now() - came
                self.left += 1

        @cimba.process(copies=COUNTS[TRAUMA_ROOM])
        def trauma_room(self) -> None:
            while True:
                came = self.stabilisation.get()
                hold(exponential(90.0))
                self.trauma_treatment.put(came)

        @cimba.process
        def bay(self) -> None:
            while True:
                self.trauma_treatment.get()
                hold(lognormal(TREAT_TRAUMA[0], TREAT_TRAUMA[1]))

        @cimba.on_end
        def report(self) -> None:
            self.stay = self.total / self.left

    return Centre


def with_cimba(seed: int, replications: int) -> Answers:
    import cimba

    model, window = cimba_model()(), cimba.Window(duration=UNTIL)
    experiment = cimba.Experiment(model, replications=replications, window=window, seed=seed)
    return {STAY: experiment.run(workers=1, on_failure="raise")[model].stay[0].tolist()}


CLINIC = Benchmark(
    "Clinic",
    25,
    whole(with_evsim),
    {
        "SimPy": Peer("simpy", whole(replicate, simpy_day)),
        "SimPy, stores": Peer("simpy", whole(replicate, simpy_store_day)),
        "Ciw": Peer("ciw", whole(replicate, ciw_day)),
        "salabim": Peer("salabim", whole(replicate, salabim_day)),
        "Cimba": Peer("cimba", whole(with_cimba), compiled=True),
    },
    longer=4,
)
