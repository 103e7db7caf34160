"""A desk that always has a queue, at four step sizes."""

from matplotlib.figure import Figure

from evsim import EXCLUSIVE, QUEUE, Agent, Interaction, Model, Row, convergence

UNTIL = 500
STEPS = [1, 0.5, 0.1, 0.02]


class Desk(Agent):
    served: int = 0


class Client(Agent):
    pass


class Visit(Interaction):
    occupancy = EXCLUSIVE
    mean: float

    def duration(self, source, target, world):
        return world.random.exponential(self.mean)

    def effect(self, source, target, world):
        target.served += 1


def model(mean: float = 1.0):
    def setup(world):
        for family in (Desk, Client, Client):
            world.spawn(family)

    measures = {"served": lambda world: world.agents(Desk)[0].served}
    return Model([Row(Client, Visit(mean=mean), Desk, when_busy=QUEUE)], setup, measures=measures)


if __name__ == "__main__":
    # With the warm-up as long as the run, only the final count is compared.
    found = convergence(model(), UNTIL, STEPS, warmup=UNTIL, every=UNTIL, margin="2%")
    exact = next(row.mean for row in found.rows if row.engine == "event")
    lost = {row.step: 100 * (1 - row.mean / exact) for row in found.rows if row.step}
    for step in found.steps:
        print(f"step {step.step:g}: {lost[step.step]:.1f}% fewer, {step.verdict}")
    print("largest step within the margin:", found.largest_step)

    figure = Figure(figsize=(7, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.loglog(list(lost), list(lost.values()), "o-", label="measured")
    axes.axhline(2, color="grey", linestyle="--", label="margin")
    axes.set(xlabel="step, in mean visits", ylabel="visits lost (%)")
    axes.set_xticks(STEPS, map(str, STEPS))
    axes.set_yticks([1, 2, 5, 10, 20, 40], ["1", "2", "5", "10", "20", "40"])
    axes.legend()
    figure.savefig("step_size.png")
