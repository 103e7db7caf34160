"""A teacher with papers to mark, and three students who keep asking questions."""

from evsim import EXCLUSIVE, PARALLEL, QUEUE, Agent, Interaction, Model, Row, Simulation

UNTIL = 11
RUNS = {
    "exclusive": (EXCLUSIVE, "event"),
    "parallel": (PARALLEL, "event"),
    "single": (PARALLEL, "single"),
}


class Teacher(Agent):
    pass


class Student(Agent):
    pass


class Mark(Interaction):
    duration = 1


class Ask(Interaction):
    duration = 2


def model(occupancy: str = EXCLUSIVE):
    def setup(world):
        world.spawn(Teacher)
        for time in (0.5, 1.0, 1.5):
            world.at(time, lambda world: world.spawn(Student))

    ask = Row(Student, Ask(occupancy=occupancy), Teacher, when_busy=QUEUE)
    return Model([Row(Teacher, Mark()), ask], setup)


if __name__ == "__main__":
    for run, (occupancy, engine) in RUNS.items():
        result = Simulation(model(occupancy), engine, step=0.5, trace=True).run(UNTIL)
        asked, marked = (result.outcomes[name]["done"] for name in ("Ask", "Mark"))
        print(f"{occupancy} on {engine}: {asked} answered, {marked} marked")
        figure = result.timeline()
        figure.suptitle(f"Ask is {occupancy}, on {engine}")
        figure.savefig(f"occupancy-{run}.png")
