"""Operations need a surgeon and a theatre at once, and then a recovery bed.

Times are in hours. Elective patients come from 8 to 16, and emergencies at any hour. An emergency
takes the surgeon and the theatre of an elective patient who is still being prepared, and that
preparation starts again later. No operation is cut short. A patient who finds no bed stays in the
theatre, and blocks it. The figures are made up.
"""

from evsim import RESTART, Agent, Look, Model, check_parameters
from evsim.service import Arrivals, Lognormal, Pathway, Release, Roster, Step, Triangular

UNTIL = 24 * 28


class Elective(Agent):
    pass


class Emergency(Agent):
    pass


class Surgeon(Agent):
    pass


class Theatre(Agent):
    pass


class Bed(Agent):
    pass


TEAM = (Surgeon, Theatre)
ELECTIVE = Pathway(
    [
        Step("Prepare", Triangular(0.3, 0.5, 1), TEAM, keeps=True, after_interrupt=RESTART),
        Step("Operate", Lognormal(1.5, sd=0.5)),
        Release(Surgeon),
        Step("Recover", Lognormal(3, sd=1), Bed, releases=Theatre),
    ]
)
EMERGENCY = Pathway(
    [
        Step("Rescue", Lognormal(2.5, sd=1), TEAM, keeps=Theatre, urgency=1, preempts=True),
        Step("Watch", Lognormal(5, sd=2), Bed, releases=Theatre, urgency=1),
    ]
)


def model(
    theatres: int = 3,
    day_surgeons: int = 3,
    night_surgeons: int = 1,
    beds: int = 4,
    electives: float = 9.0,
    emergencies: float = 3.0,
) -> Model:
    """`electives` and `emergencies` are means for a day."""
    check_parameters(model, locals(), positive="theatres beds")
    return Model(
        ELECTIVE.rows(Elective) + EMERGENCY.rows(Emergency),
        processes=[
            Arrivals(Elective, [(0, 0), (8, electives / 8), (16, 0)], repeat=24),
            Arrivals(Emergency, emergencies / 24),
            Roster(Surgeon, [(0, night_surgeons), (8, day_surgeons), (18, night_surgeons)], 24),
            Roster(Theatre, theatres),
            Roster(Bed, beds),
        ],
        measures={
            "elective_wait": lambda world: world.ledger.waits("Prepare").mean,
            "emergency_wait": lambda world: world.ledger.waits("Rescue").mean,
            "blocked": lambda world: sum(
                world.ledger.waits(s).waiting for s in ("Recover", "Watch")
            ),
            "theatre_use": lambda world: world.ledger.utilisation(Theatre),
        },
        looks={
            Elective: Look("blue", "circle"),
            Emergency: Look("red", "circle"),
            Surgeon: Look("green", "diamond"),
            Theatre: Look("sky", "square"),
            Bed: Look("#3d4653", "square"),
        },
    )
