"""Jobs and machines, for the tests of processes."""

from evsim import EXCLUSIVE, QUEUE, RESUME, Agent, Interaction, Model, Row, Simulation
from evsim.service import Arrivals


class Job(Agent):
    size: float = 1.0
    urgency: float = 0.0


class Machine(Agent):
    pass


class Work(Interaction):
    occupancy = EXCLUSIVE
    interruptible = True

    def duration(self, source, target, world):
        return source.size

    def effect(self, source, target, world):
        world.remove(source)


def work_row(**options):
    work = Work(after_interrupt=RESUME)
    return Row(Job, work, Machine, when_busy=QUEUE, urgency=lambda s, t, w: s.urgency, **options)


def jobs(*given):
    """Each is (time, size) or (time, size, urgency)."""
    names = ("size", "urgency")
    return [
        Arrivals(Job, times=[time], fields=dict(zip(names, rest, strict=False)))
        for time, *rest in given
    ]


def shop(*processes, setup=None, row=None, engine="event", **options):
    model = Model([row or work_row()], setup, processes=processes)
    return Simulation(model, engine, **{"trace": True, "effects": "end", **options})


def stretches(result, name="Work"):
    """The start and the end of each record of that name that started."""
    records = [r for r in result.trace if r.interaction == name and r.start is not None]
    return sorted(((r.start, r.end) for r in records), key=lambda pair: pair[0])


def on_duty(world, family=Machine):
    return [agent.id for agent in world.agents(family) if world.is_on_duty(agent)]
