"""One teller, a hundred runs, and whether a faster teller would help."""

import numpy as np
from matplotlib.figure import Figure

from evsim import Agent, Model, Simulation
from evsim.service import Arrivals, Exponential, Pathway, Roster, Step

UNTIL = 300
RUNS = 100


class Customer(Agent):
    pass


class Teller(Agent):
    pass


def model(service: float = 1.0):
    return Model(
        Pathway([Step("Serve", Exponential(service), Teller)]).rows(Customer),
        measures={"present": lambda world: world.count(Customer)},
        processes=[Arrivals(Customer, rate=0.8), Roster(Teller, 1)],
    )


def replicate(service, warmup):
    """For each seed: the mean number present in the 100 minutes that count, and its curve."""
    simulations = (Simulation(model(service), seed=seed, warmup=warmup) for seed in range(RUNS))
    results = [simulation.run(warmup + 100) for simulation in simulations]
    means = [result.statistics["Customer.count.mean"] for result in results]
    return np.array(means), np.array([result.series["present"] for result in results])


def report(name, values):
    sd = values.std(ddof=1)
    half = 1.98 * sd / np.sqrt(RUNS)  # Student's t, for a 95% interval from 100 runs.
    print(f"{name}: {values.mean():.2f} +/- {half:.2f}, sd {sd:.2f}")


if __name__ == "__main__":
    cold, _ = replicate(1.0, warmup=0)
    usual, curves = replicate(1.0, warmup=200)
    fast, _ = replicate(0.9, warmup=200)
    other = np.roll(fast, 1)  # The same runs, each set beside another seed's.
    report("from empty", cold)
    report("after a warm-up", usual)
    report("gain, other seeds", usual - other)
    report("gain, same seeds", usual - fast)

    figure = Figure(figsize=(7, 3.2), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    left.plot(curves[0], color="silver", linewidth=0.8, label="one run")
    left.plot(curves.mean(axis=0), label="mean of all runs")
    left.axhline(4, color="black", linestyle="--", label="steady state")
    left.set(xlabel="time", ylabel="customers present")
    right.plot(usual, other, "x", color="tab:orange", markersize=4, label="other seeds")
    right.plot(usual, fast, ".", color="tab:green", label="same seeds")
    right.set(xlabel="present, usual teller", ylabel="present, faster teller")
    figure.legend(loc="outside upper center", ncols=5, fontsize="small")
    figure.savefig("replications.png")
