"""The bundled `sir` on a random 4-regular network, against EoN's `fast_SIR`. Both rates are 1.

Making the graph is not timed, and the rest of the set-up is.
"""

from functools import cache
from typing import Any

import networkx as nx
import numpy as np

import evsim.scenarios.sir as scenario
from benchmarks.peers import Answers, Benchmark, Job, Peer, means
from evsim import Model, Simulation

NODES, DEGREE, CASES = 10_000, 4, 50


@cache
def model() -> Model:
    built: Model = scenario.model(NODES, CASES, beta=DEGREE, degree=DEGREE)
    return built


@cache
def graph() -> Any:
    """The same as the scenario's."""
    return nx.random_regular_graph(DEGREE, NODES, seed=0)


def answers(series: Any) -> Answers:
    return {"final size": [float(series["recovered"][-1])], **means(series, ["susceptible"])}


def with_evsim(seed: int, until: int, compiled: bool) -> Job:
    built = model()
    return lambda: answers(Simulation(built, seed=seed, compiled=compiled).run(until).series)


def with_eon(seed: int, until: int) -> Job:
    import EoN

    network, rng = graph(), np.random.default_rng(seed)

    def job() -> Answers:
        times, susceptible, _, recovered = EoN.fast_SIR(
            network, 1.0, 1.0, initial_infecteds=range(CASES), tmax=until, rng=rng
        )
        samples = np.searchsorted(times, range(until + 1), side="right") - 1
        return answers({"susceptible": susceptible[samples], "recovered": recovered[samples]})

    return job


SIR = Benchmark("SIR on a network", 20, with_evsim, {"EoN": Peer("EoN", with_eon)})
