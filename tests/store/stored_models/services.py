"""Queues in every state that they have, with duty, the processes and each distribution."""

from evsim import EXCLUSIVE, QUEUE, RESTART, RESUME, WAIT, Agent, Interaction, Model, Row
from evsim.service import (
    Arrivals,
    Beta,
    Breakdowns,
    Discrete,
    Do,
    Empirical,
    Exponential,
    Gamma,
    GoTo,
    If,
    Leave,
    Lognormal,
    Normal,
    OneOf,
    Pathway,
    Pert,
    Release,
    Roster,
    Step,
    Triangular,
    Uniform,
    Weibull,
)


class Job(Agent):
    size: float = 1.0


class Rush(Job): ...


class Visitor(Agent): ...


class Caller(Agent): ...


class Part(Agent): ...


class Oven(Agent): ...


class Fitter(Agent): ...


class Bench(Agent): ...


class Guide(Agent): ...


class Seat(Agent): ...


class Porter(Agent): ...


class Work(Interaction):
    occupancy, interruptible, after_interrupt = EXCLUSIVE, True, RESUME

    def effect(self, source, target, world):
        world.observe("size", source.size)
        world.remove(source)


class Bake(Interaction):
    occupancy, duration = EXCLUSIVE, Pert(0.5, 1, 2)

    def effect(self, source, load, world):
        for part in load:
            world.remove(part)


def rest(world):
    guide = world.stream("rests").choice(world.agents(Guide))
    world.off_duty(guide, "rest")
    world.after(1.5, lambda world: world.on_duty(guide, "rest"))


def setup(world):
    world.spawn(Oven)
    world.after(1, lambda world: world.every(3, rest))
    world.at(14, lambda world: world.spawn(Porter))


def note(visitor, world):
    world.observe("toured", world.now)


TOUR = Pathway(
    [
        Step("Sit", Uniform(0, 0.4), Seat, keeps=True, patience=3, if_expired=[Leave()]),
        Step("Tour", Triangular(0.5, 1, 3), Guide, after_interrupt=RESTART),
        Release(Seat),
        OneOf([(0.3, [Step("Shop", Beta(2, 3))]), (0.7, [Do(note)])]),
        If(0.2, GoTo("Sit")),
    ]
)


def model():
    both = Fitter, Bench
    hurry = Work(name="Hurry", duration=Weibull(2, 1))
    rows = [
        Row(Job, Work(duration=Gamma(2, 1.5)), both, when_busy=QUEUE, patience=Lognormal(6, sd=1)),
        Row(Rush, hurry, both, priority=1, when_busy=QUEUE, urgency=1, preempts=True),
        Row(Oven, Bake(), Part, when_busy=QUEUE, count=(2, 6), linger=4),
        Row(Caller, Bake(name="Carry"), Porter, when_busy=WAIT, count=(1, 1)),
        *TOUR.rows(Visitor),
    ]
    processes = [
        Arrivals(Job, [(0, 0.5), (4, 1.2)], repeat=8, fields=lambda w: {"size": w.random.random()}),
        Arrivals(Rush, gap=Normal(2.5, 1, floor=0.1)),
        Arrivals(Part, gap=Empirical([0.5, 1, 1.5])),
        Arrivals(Visitor, gap=Discrete({0.5: 0.5, 1.0: 0.5})),
        Arrivals(Caller, times=[2, 11]),
        Roster(Fitter, [(0, 2), (5, 1), (9, 3)], repeat=12, interrupt=True),
        Roster(Bench, 2),
        Roster(Guide, [(0, 2), (10, 1), (15, 2)]),
        Roster(Seat, 3),
        Breakdowns(Bench, up=Exponential(5), repair=Exponential(1), clock="busy"),
        Breakdowns(Guide, up=Exponential(7), repair=0.5),
    ]
    return Model(rows, setup, processes=processes, measures={"jobs": lambda w: w.count(Job)})
