"""A prisoner's dilemma on a grid. Each player copies the highest scorer around it."""

from statistics import fmean

from matplotlib.figure import Figure

from evsim import Agent, Interaction, Model, Moore, Row, Simulation, Torus

UNTIL = 40
SIZE = 30


class Player(Agent):
    cooperates: bool = True
    group: tuple = ()


def score(player):
    cooperators = sum([other.cooperates for other in player.group])
    return cooperators if player.cooperates else 1.85 * cooperators


class Imitate(Interaction):
    duration = 1

    def effect(self, source, target, world):
        source.cooperates = max(source.group, key=score).cooperates


def model():
    def setup(world):
        for player in world.tile(Player):
            player.cooperates = world.random.random() >= 0.1
            player.group = (player, *world.near(player, Player, Moore(1)))

    measures = {"cooperators": lambda world: world.values(Player, "cooperates").mean()}
    return Model([Row(Player, Imitate())], setup, Torus(SIZE, SIZE), measures)


if __name__ == "__main__":
    figure = Figure(figsize=(7, 5.2), layout="constrained")
    figure.supxlabel("cooperators are blue, and defectors red", fontsize="medium")
    runs = {"synchronous": "naive", "random": "naive", "poisson": "event"}
    for (schedule, engine), panels in zip(runs.items(), figure.subplots(2, 3).T, strict=True):
        simulation = Simulation(model(), engine, schedule=schedule)
        for time, panel in zip((5, UNTIL), panels, strict=True):
            shares = simulation.run(time).series["cooperators"]
            grid = simulation.world.values(Player, "cooperates").reshape(SIZE, SIZE)
            panel.imshow(grid, cmap="RdBu", vmin=-0.25, vmax=1.25)
            panel.set(xlabel=f"{schedule}, time {time}", xticks=[], yticks=[])
        print(f"{schedule}: {fmean(shares[30:]):.0%} cooperate")
    figure.savefig("schedules.png")
