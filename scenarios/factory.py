"""Parts are cut, milled and painted along a line, and then baked in batches.

Times are in minutes. A part keeps its machine until the buffer before the next has room, so a
stoppage blocks the line upstream. The mill breaks down, and its part goes on after the repair. The
painters work two shifts, with one fewer in the second, and nobody paints at night. The oven waits
a while for a full load. The figures are made up.
"""

from evsim import Agent, Look, Model, World, check_parameters
from evsim.service import (
    Arrivals,
    Breakdowns,
    Exponential,
    GoTo,
    Leave,
    Lognormal,
    Pathway,
    Roster,
    Step,
    Triangular,
)

DAY = 24 * 60
UNTIL = 5 * DAY


class Part(Agent):
    pass


class Blank(Part):
    pass


class Painted(Part):
    pass


class Saw(Agent):
    pass


class MillBuffer(Agent):
    """One place in it."""


class Mill(Agent):
    pass


class PaintBuffer(Agent):
    """One place in it."""


class Painter(Agent):
    pass


class Oven(Agent):
    shipped: int = 0


LINE = Pathway(
    [
        Step("Cut", Triangular(2, 3, 5), Saw, keeps=True),
        Step("ToMill", 0, MillBuffer, keeps=True, releases=Saw),
        Step("Machine", Lognormal(4, sd=1), Mill, keeps=True, releases=MillBuffer),
        Step("ToPaint", 0, PaintBuffer, keeps=True, releases=Mill),
        Step("Paint", Lognormal(9, sd=2), Painter, releases=PaintBuffer),
        Leave(become=Painted),
    ]
)


def ship(oven: Oven, load: tuple[Painted, ...], world: World) -> None:
    oven.shipped += len(load)
    for part in load:
        world.remove(part)


def model(
    orders: float = 10.0,
    buffer: int = 3,
    painters: int = 3,
    batch: int = 12,
    linger: float = 20.0,
    uptime: float = 180.0,
    repair: float = 25.0,
) -> Model:
    """`orders` is the mean for an hour of the two shifts. `uptime` counts the mill's use."""
    check_parameters(model, locals(), positive="orders buffer painters batch uptime repair")
    wait = linger if batch > 1 else None
    bake = Step("Bake", 45, Painted, count=(1, batch), linger=wait, effect=ship)
    return Model(
        LINE.rows(Blank) + Pathway([bake, GoTo("Bake")]).rows(Oven),
        processes=[
            Arrivals(Blank, [(0, orders / 60), (16 * 60, 0)], repeat=DAY),
            *(Roster(machine, 1) for machine in (Saw, Mill, Oven)),
            *(Roster(place, buffer) for place in (MillBuffer, PaintBuffer)),
            Roster(Painter, [(0, painters), (8 * 60, painters - 1), (16 * 60, 0)], repeat=DAY),
            Breakdowns(Mill, up=Exponential(uptime), repair=Exponential(repair), clock="busy"),
        ],
        measures={
            "parts": lambda world: world.count(Part),
            "shipped": lambda world: world.agents(Oven)[0].shipped,
            "saw_blocked": lambda world: world.ledger.mean_waiting("ToMill"),
            "mill_blocked": lambda world: world.ledger.mean_waiting("ToPaint"),
        },
        looks={
            Blank: Look("sky", "circle"),
            Painted: Look("blue", "circle"),
            Painter: Look("green", "diamond"),
            Oven: Look("red", "square"),
        },
    )
