"""A thousand agents answer calls about sales and support, through a morning's rush.

Times are in minutes. A skill is a family, and a team has each skill that it inherits, so no caller
ever tests an agent. A call goes to the agent with its skill who has been free longest. The roster
follows the demand roughly. Callers hang up when their patience runs out, and some ring again. The
figures are made up.
"""

from evsim import Agent, Look, Model, check_parameters
from evsim.service import Arrivals, Exponential, GoTo, If, Leave, Lognormal, Pathway, Roster, Step

UNTIL = 180
DEMAND = [(0, 0.55), (30, 0.8), (60, 1.0), (120, 0.85), (150, 0.6)]  # As shares of the peak.
STAFF = [(0, 0.7), (60, 1.0), (135, 0.7)]


class Buyer(Agent):
    pass


class Owner(Agent):
    pass


class Staff(Agent):
    pass


class Sales(Staff):
    pass


class Support(Staff):
    pass


class Seller(Sales):
    pass


class Helper(Support):
    pass


class AllRounder(Sales, Support):
    pass


def call(name: str, skill: type[Staff], talk: float, patience: float, retry: float) -> Pathway:
    again = If(retry, [Step(f"{name}Later", Exponential(10)), GoTo(name)], otherwise=Leave())
    length = Lognormal(talk, sd=talk / 2)
    return Pathway([Step(name, length, skill, patience=Exponential(patience), if_expired=again)])


def model(
    agents: int = 1000,
    load: float = 1.0,
    all_rounders: float = 0.2,
    talk: float = 8.0,
    patience: float = 3.0,
    retry: float = 0.3,
) -> Model:
    """`agents` are on duty at the peak, when `load` is the work offered to each."""
    check_parameters(
        model, locals(), positive="agents load talk patience", shares="all_rounders retry"
    )
    both = round(all_rounders * agents)
    sellers = round(0.4 * (agents - both))
    teams = {AllRounder: both, Seller: sellers, Helper: agents - both - sellers}
    peaks = {Buyer: 0.4 * load * agents / talk, Owner: 0.6 * load * agents / talk}
    return Model(
        call("Buy", Sales, talk, patience, retry).rows(Buyer)
        + call("Ask", Support, talk, patience, retry).rows(Owner),
        processes=[
            *(Arrivals(kind, [(t, x * peak) for t, x in DEMAND]) for kind, peak in peaks.items()),
            *(Roster(team, [(t, round(x * n)) for t, x in STAFF]) for team, n in teams.items()),
        ],
        measures={
            "holding": lambda world: sum(world.ledger.waits(s).waiting for s in ("Buy", "Ask")),
            "hung_up": lambda world: sum(world.ledger.waits(s).expired for s in ("Buy", "Ask")),
            "sales_wait": lambda world: world.ledger.waits("Buy").mean,
            "support_wait": lambda world: world.ledger.waits("Ask").mean,
            "staff_use": lambda world: world.ledger.utilisation(Staff),
        },
        looks={
            Buyer: Look("blue", "circle"),
            Owner: Look("red", "circle"),
            Seller: Look("blue", "diamond"),
            Helper: Look("red", "diamond"),
            AllRounder: Look("green", "diamond"),
        },
    )
