"""An urgent care centre: everybody is triaged, and then minor and trauma cases part ways.

Times are in minutes from 6 in the morning. The model is exercise 13 on page 170 of B. L. Nelson,
Foundations and Methods of Stochastic Simulation (2013). The figures are those of treat-sim, by
Thomas Monks, Alison Harper and Amy Heather (github.com/pythonhealthdatascience/stars-treat-sim,
MIT licence). As there, the 18 hourly rates start again for the run's last hour.
"""

from evsim import Agent, Look, Model, check_parameters
from evsim.service import Arrivals, Exponential, If, Lognormal, Normal, Pathway, Roster, Step

UNTIL = 1140
HOURLY = [2.37, 2.8, 8.83, 10.43, 14.8, 26.27, 31.4, 18.07, 16.47]
HOURLY += [12.03, 11.6, 28.87, 18.03, 11.5, 5.3, 4.07, 2.2, 2.1]


class Minor(Agent): ...


class Trauma(Agent): ...


Nurse, Clerk, ExamRoom = (type(name, (Agent,), {}) for name in ("Nurse", "Clerk", "ExamRoom"))
Cubicle, TraumaRoom, Bay = (type(name, (Agent,), {}) for name in ("Cubicle", "TraumaRoom", "Bay"))

triage = Step("Triage", Exponential(3), Nurse)
register = Step("Register", Lognormal(5, sd=2**0.5), Clerk)
examine = Step("Examine", Normal(16, sd=3**0.5, floor=0.5), ExamRoom)
treat = Step("Treat", Lognormal(13.3, sd=2**0.5), Cubicle)
stabilise = Step("Stabilise", Exponential(90), TraumaRoom)
treat_trauma = Step("TreatTrauma", Lognormal(30, sd=2), Bay)
MINOR = Pathway([triage, register, examine, If(0.6, treat)])
TRAUMA = Pathway([triage, stabilise, treat_trauma])


def model(exam_rooms: int = 3, cubicles: int = 1, trauma_rooms: int = 2, nurses: int = 1) -> Model:
    check_parameters(model, locals(), positive="exam_rooms cubicles trauma_rooms nurses")
    places = {Nurse: nurses, Clerk: 1, ExamRoom: exam_rooms, Cubicle: cubicles}
    places |= {TraumaRoom: trauma_rooms, Bay: 1}
    processes: list[Roster | Arrivals] = [Roster(family, count) for family, count in places.items()]
    for cases, share in ((Minor, 0.88), (Trauma, 0.12)):
        rates = [(60 * hour, share * rate / 60) for hour, rate in enumerate(HOURLY)]
        processes.append(Arrivals(cases, rates, repeat=60 * len(HOURLY)))
    measures = {
        "patients": lambda world: world.count(Minor) + world.count(Trauma),
        "exam_wait": lambda world: world.ledger.waits("Examine").mean,
    }
    looks = {Minor: Look("blue", "circle"), Trauma: Look("red", "circle")}
    rows = MINOR.rows(Minor) + TRAUMA.rows(Trauma)
    return Model(rows, measures=measures, looks=looks, processes=processes)
