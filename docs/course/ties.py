"""Three runners reach one prize at time 1, in strides of different lengths."""

from collections import Counter

from matplotlib.figure import Figure

from evsim import EXCLUSIVE, SKIP, Agent, Interaction, Model, Row, Simulation

UNTIL = 2
STRIDES = {"tenths": 10, "thirds": 3, "whole": 1}


class Prize(Agent):
    winner: str = ""


class Runner(Agent):
    name: str
    strides: int
    taken: int = 0


class Stride(Interaction):
    def duration(self, source, target, world):
        return 1 / source.strides

    def trigger(self, source, target, world):
        return source.taken < source.strides

    def effect(self, source, target, world):
        source.taken += 1


class Grab(Interaction):
    occupancy = EXCLUSIVE
    duration = 0.5

    def trigger(self, source, target, world):
        return not target.winner

    def effect(self, source, target, world):
        target.winner = source.name


def model():
    def setup(world):
        world.spawn(Prize)
        for name, strides in STRIDES.items():
            world.spawn(Runner, name=name, strides=strides)

    matrix = [Row(Runner, Stride(), priority=1), Row(Runner, Grab(), Prize, when_busy=SKIP)]
    return Model(matrix, setup, measures={"winner": lambda world: world.agents(Prize)[0].winner})


if __name__ == "__main__":
    figure = Figure(figsize=(7, 2.6), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    panels[0].set_ylabel("wins in 600 seeds")
    for engine, panel in zip(("event", "parallel"), panels, strict=True):
        runs = (Simulation(model(), engine, seed, step=0.1).run(UNTIL) for seed in range(600))
        wins = Counter(run.series["winner"][-1] for run in runs)
        print(f"{engine}:", ", ".join(f"{name} {wins[name]}" for name in STRIDES))
        panel.bar(list(STRIDES), [wins[name] for name in STRIDES])
        panel.set_title(engine)
    figure.savefig("ties.png")
