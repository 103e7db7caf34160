"""One doctor, and two classes of patient, under three rules for who goes next."""

from matplotlib.figure import Figure

from evsim import EXCLUSIVE, QUEUE, RESUME, Agent, Interaction, Model, Row, Simulation
from evsim.service import Arrivals, Exponential, Roster

UNTIL = 30_000
WARMUP = 100


class Doctor(Agent):
    pass


class Patient(Agent):
    pass


class Urgent(Patient):
    pass


class Routine(Patient):
    pass


class See(Interaction):
    occupancy = EXCLUSIVE
    interruptible = True
    after_interrupt = RESUME  # Back to its old place in the queue, for the time that was left.

    def effect(self, source, target, world):
        world.remove(source)


RULES = {"arrival": {}, "priority": {"urgency": 1}, "preemption": {"urgency": 1, "preempts": True}}


def model(rule: str = "preemption", urgent_need: float = 1.0):
    rows = [
        Row(Urgent, See(duration=Exponential(urgent_need)), Doctor, when_busy=QUEUE, **RULES[rule]),
        Row(Routine, See(duration=Exponential(1.0)), Doctor, when_busy=QUEUE),
    ]
    processes = [Roster(Doctor, 1), Arrivals(Urgent, rate=0.3), Arrivals(Routine, rate=0.3)]
    return Model(rows, processes=processes)


if __name__ == "__main__":
    stays = {"Urgent": [], "Routine": [], "Patient": []}
    for rule in RULES:
        statistics = Simulation(model(rule), every=UNTIL, warmup=WARMUP).run(UNTIL).statistics
        for family, means in stays.items():
            means.append(statistics[f"{family}.lifetime.mean"])
        print(f"{rule}:", ", ".join(f"{name} {means[-1]:.2f}" for name, means in stays.items()))

    figure = Figure(figsize=(7, 3), layout="constrained")
    axes = figure.subplots()
    for (family, means), style in zip(stays.items(), ("o-", "s-", "k--"), strict=True):
        axes.plot(list(RULES), means, style, label="all" if family == "Patient" else family)
    axes.set(ylabel="mean stay", ylim=(0, None))
    axes.legend()
    figure.savefig("priority.png")
