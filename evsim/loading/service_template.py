"""Customers queue at a counter, and some go on to see an adviser.

Change anything. Times are in minutes, and the figures are made up.
"""

from evsim import Agent, Look, Model
from evsim.service import Arrivals, Exponential, If, Lognormal, Pathway, Roster, Step

UNTIL = 480  # How long a run lasts, unless --until says otherwise.


# A subclass of Agent is a family. Those who are served and those who serve are all agents.
class Customer(Agent):
    pass


class Clerk(Agent):
    pass


class Adviser(Agent):
    pass


# Each parameter can be set from the command line: --set clerks=4
def model(rate: float = 0.6, clerks: int = 3, advisers: int = 2, patience: float = 15.0) -> Model:
    # A step queues for a member of a family, and holds it for a time. After the last, one leaves.
    visit = Pathway(
        [
            Step("Serve", Exponential(4), Clerk, patience=patience),  # The impatient leave.
            If(0.2, Step("Advise", Lognormal(12, sd=4), Adviser)),  # A chance, or a function.
        ]
    )
    return Model(
        visit.rows(Customer),
        processes=[
            Arrivals(Customer, rate=rate),  # At random, so many a minute.
            Roster(Clerk, clerks),
            # From each time on, so many are on duty. The queue stays through the lunch hour.
            Roster(Adviser, [(0, advisers), (240, 0), (300, advisers)], repeat=480),
        ],
        # Sampled once per unit of time. Each step's waits are in result.statistics anyway.
        measures={
            "queueing": lambda world: world.ledger.waits("Serve").waiting,
            "gave_up": lambda world: world.ledger.waits("Serve").expired,
        },
        # For `evsim view`.
        looks={
            Customer: Look(colour="#0072B2", shape="circle"),
            Clerk: Look(colour="#009E73", shape="diamond"),
            Adviser: Look(colour="#E69F00", shape="diamond"),
        },
    )
