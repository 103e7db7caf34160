"""The spatial prisoner's dilemma of Nowak and May (1992), on a torus.

Each player plays its eight neighbours and itself. Against a cooperator, a cooperator gets 1 and a
defector gets `temptation`; against a defector, both get nothing. A player then copies the highest
scorer of the nine, and keeps its own strategy in a tie.

It is a plain row, so the schedule decides. Nowak and May's is `--engine naive --schedule
synchronous`. Huberman and Glance (1993) let one player go at a time, and lost the cooperators.
"""

from evsim import (
    Agent,
    Interaction,
    Look,
    Model,
    ModelError,
    Moore,
    Row,
    Torus,
    World,
    check_parameters,
)

UNTIL = 40
LOOKS = {True: Look("sky", "cell", label="cooperates"), False: Look("red", "cell", label="defects")}


class Player(Agent):
    cooperates: bool = True
    group: tuple["Player", ...] = ()  # Itself first, and then its neighbours.


class Imitate(Interaction):
    duration = 1
    temptation: float

    def score(self, player: Player) -> float:
        cooperators = sum([other.cooperates for other in player.group])
        return cooperators if player.cooperates else cooperators * self.temptation

    def effect(self, source: Player, target: None, world: World) -> None:
        source.cooperates = max(source.group, key=self.score).cooperates


def model(size: int = 30, temptation: float = 1.85, defectors: float = 0.1) -> Model:
    check_parameters(model, locals(), shares="defectors")
    if size < 3:
        raise ModelError(f"size must be 3 or more, not {size}.")

    def setup(world: World) -> None:
        for player in world.tile(Player):
            player.cooperates = world.random.random() >= defectors
            player.group = (player, *world.near(player, Player, Moore(1)))

    return Model(
        matrix=[Row(Player, Imitate(temptation=temptation))],
        setup=setup,
        space=Torus(size, size),
        measures={"cooperators": lambda world: float(world.values(Player, "cooperates").mean())},
        looks={Player: lambda player, world: LOOKS[player.cooperates]},
    )
