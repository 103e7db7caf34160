"""One defector among cooperators. Each player copies the highest scorer around it."""

from matplotlib.figure import Figure

from evsim import Agent, Interaction, Model, Moore, Row, Simulation, Torus

UNTIL = 30
SIZE = 35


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
        players = world.tile(Player)
        for player in players:
            player.group = (player, *world.near(player, Player, Moore(1)))
        players[len(players) // 2].cooperates = False

    measures = {"cooperators": lambda world: world.values(Player, "cooperates").mean()}
    return Model([Row(Player, Imitate())], setup, Torus(SIZE, SIZE), measures)


if __name__ == "__main__":
    figure = Figure(figsize=(7, 2.7), layout="constrained")
    figure.supxlabel("cooperators are blue, and defectors red", fontsize="medium")
    runs = {"synchronous": "naive", "random": "naive", "poisson": "event"}
    for (schedule, engine), panel in zip(runs.items(), figure.subplots(1, 3), strict=True):
        simulation = Simulation(model(), engine, schedule=schedule)
        share = simulation.run(UNTIL).series["cooperators"][-1]
        print(f"{schedule}: {share:.0%} cooperate")
        grid = simulation.world.values(Player, "cooperates").reshape(SIZE, SIZE)
        panel.imshow(grid, cmap="RdBu", vmin=-0.25, vmax=1.25)
        panel.set(title=schedule, xticks=[], yticks=[])
    figure.savefig("schedules.png")
