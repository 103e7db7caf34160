"""A visitor needs one signature from a clerk who is never idle."""

from evsim import EXCLUSIVE, INTERRUPT, QUEUE, SKIP, Agent, Interaction, Model, Row, Simulation

UNTIL = 100


class Clerk(Agent):
    pass


class Visitor(Agent):
    idle = 1  # With nothing to do, look again a minute later.
    served: bool = False


class File(Interaction):
    duration = 2
    interruptible = True


class Sign(Interaction):
    occupancy = EXCLUSIVE
    duration = 1

    def trigger(self, source, target, world):
        return not source.served

    def effect(self, source, target, world):
        source.served = True


def model(when_busy: str = SKIP, arrival: float = 0.5):
    def setup(world):
        world.spawn(Clerk)
        world.at(arrival, lambda world: world.spawn(Visitor))

    return Model([Row(Clerk, File()), Row(Visitor, Sign(), Clerk, when_busy=when_busy)], setup)


if __name__ == "__main__":
    for when_busy in (SKIP, QUEUE, INTERRUPT):
        simulation = Simulation(model(when_busy), trace=True)
        result = simulation.run(UNTIL)
        starts = [record.start for record in result.trace if record.interaction == "Sign"]
        print(
            f"{when_busy}: starts {f'at {starts[0]:g}' if starts else 'never'},",
            f"blocked {simulation.world.ledger.blocked(Sign)},",
            f"interrupted {result.outcomes['File']['interrupted']}",
        )
        figure = result.timeline(end=6, agents=simulation.world.agents(Agent))
        figure.suptitle(when_busy)
        figure.savefig(f"busy-{when_busy}.png")
