"""How the cost of `sir` grows, and how it compares with EoN's simulators. CPU time, best of three.

python -m benchmarks.outbreak
"""

import time
from collections.abc import Callable
from functools import partial

import EoN
import networkx as nx

from evsim import Model, Simulation
from evsim.scenarios.sir import model as sir

NODES, DEGREE, CASES = 10_000, 4, 50


def seconds(action: Callable[[], object]) -> float:
    def once() -> float:
        started = time.process_time()
        action()
        return time.process_time() - started

    return min(once() for _ in range(3))


def run(model: Model) -> None:
    Simulation(model).run(50)


def main() -> None:
    small, large = (seconds(partial(run, sir(n, n // 100))) for n in (3_000, 30_000))
    print(f"Well mixed, ten times the people cost {large / small:.1f} times as much.")
    ours = seconds(partial(run, sir(NODES, CASES, beta=DEGREE, degree=DEGREE)))
    graph = nx.random_regular_graph(DEGREE, NODES, seed=0)
    for peer in (EoN.Gillespie_SIR, EoN.fast_SIR):
        theirs = seconds(partial(peer, graph, 1.0, 1.0, initial_infecteds=range(CASES)))
        print(f"On {NODES:,} nodes: {ours:.2f} s, {ours / theirs:.1f} times {peer.__name__}'s.")


if __name__ == "__main__":
    main()
