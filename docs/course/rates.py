"""Patients recover at a rate of 0.9 or die at a rate of 0.1. Two of these three ways are wrong."""

from matplotlib.figure import Figure

from evsim import Agent, Interaction, Model, Row, Simulation

UNTIL = 8
PATIENTS = 4000


class Ill(Agent):
    pass


class Well(Agent):
    pass


class Dead(Agent):
    pass


class Become(Interaction):
    family: type

    def effect(self, source, target, world):
        world.become(source, self.family)


def as_rate(family, rate):
    return Row(Ill, Become(family=family), rate=rate)


def as_duration(family, rate):
    def duration(source, target, world):
        return world.random.exponential(1 / rate)

    return Row(Ill, Become(family=family, duration=duration))


def as_chance(family, rate):
    def trigger(source, target, world):
        return world.random.random() < rate

    return Row(Ill, Become(family=family, duration=0, trigger=trigger))


WAYS = {"chance": as_chance, "duration": as_duration, "rate": as_rate}


def model(way: str = "rate", idle: float = 1.0):
    def setup(world):
        for _ in range(PATIENTS):
            world.spawn(Ill, idle=idle)  # One who finds nothing to do is asked again after this.

    measures = {
        "ill": lambda world: world.count(Ill) / PATIENTS,
        "dead": lambda world: world.count(Dead) / PATIENTS,
    }
    return Model([WAYS[way](Well, 0.9), WAYS[way](Dead, 0.1)], setup, measures=measures)


if __name__ == "__main__":
    figure = Figure(figsize=(7, 3), layout="constrained")
    panels = figure.subplots(1, 2)
    for way, line in zip(WAYS, (":", "--", "-"), strict=True):
        series = Simulation(model(way), every=0.05).run(60).series
        print(f"{way}: {series['ill'][20]:.3f} ill at time 1, {series['dead'][-1]:.3f} die")
        for axes, name in zip(panels, ("ill", "dead"), strict=True):
            axes.plot(series["time"], series[name], line, label=way)
            axes.set(xlabel="time", ylabel=f"share {name}")
    panels[0].set_xlim(0, UNTIL)
    panels[0].legend()
    figure.savefig("rates.png")
