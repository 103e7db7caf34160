"""Conway's Game of Life on a torus, written as a plain row, so that the schedule decides.

With `--engine naive --schedule synchronous` it is Conway's game, and most cells die out. Under any
other schedule a cell sees neighbours that have already had their turn, and a dense maze grows.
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
LOOKS = {True: Look("#3d4653", "cell", label="on"), False: Look("#e8ebef", "cell", label="off")}


class Cell(Agent):
    on: bool = False


class Live(Interaction):
    duration = 1

    def effect(self, source: Cell, target: None, world: World) -> None:
        around = sum(cell.on for cell in world.near(source, Cell, Moore(1)))
        source.on = around == 3 or (around == 2 and source.on)


def model(size: int = 20, density: float = 0.3) -> Model:
    check_parameters(model, locals(), shares="density")
    if size < 3:
        raise ModelError(f"size must be 3 or more, not {size}.")

    def setup(world: World) -> None:
        for cell in world.tile(Cell):
            cell.on = world.random.random() < density

    return Model(
        matrix=[Row(Cell, Live())],
        setup=setup,
        space=Torus(size, size),
        measures={"on": lambda world: float(world.values(Cell, "on").mean())},
        looks={Cell: lambda cell, world: LOOKS[cell.on]},
    )
