"""Four clients and one cash machine, in continuous time and in steps."""

from evsim import EXCLUSIVE, QUEUE, Agent, Interaction, Model, Row, Simulation, audit

UNTIL = 6


class Machine(Agent):
    pass


class Client(Agent):
    pass


class Withdraw(Interaction):
    occupancy = EXCLUSIVE  # One client at a time.
    duration = 0.75


def model():
    def setup(world):
        for family in [Machine] + [Client] * 4:
            world.spawn(family)

    return Model([Row(Client, Withdraw(), Machine, when_busy=QUEUE)], setup)


if __name__ == "__main__":
    for engine in ("event", "naive", "parallel"):
        result = Simulation(model(), engine, trace=True).run(UNTIL)
        done = result.outcomes["Withdraw"]["done"]
        print(f"{engine}: {done} withdrawals, {audit(result).violations} violations")
        figure = result.timeline()
        figure.suptitle(engine)
        figure.savefig(f"steps-{engine}.png")
