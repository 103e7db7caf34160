"""A small service system with no chance in it, for the tests of what shows a run.

Agents 0 and 1 are nurses, and 2 is a room. Routine cases 3, 4 and 5 come at 0.5, 1 and 1.5, and
need a nurse and the room for 4. Urgent cases 6, 7 and 8 come at 2, 6.5 and 7, pre-empt, and need
a nurse for 2. Nurse 0 is off duty from 1.75 to 9, and nurse 1 from 5 to 8.

    time   nurse 0              nurse 1          waiting
    0.5    Treat 3
    1.75   overruns                              4, which has reserved nurse 1, and 5
    2                           Rescue 6         4 and 5
    4.5    off duty             Treat 4          5
    5                           off duty, at once; 4 will resume
    7                                            7, 8, 4 and 5
    8                           Rescue 7
    9      Rescue 8
    10                          Treat 4 goes on, to 13.5
"""

from evsim import EXCLUSIVE, QUEUE, RESUME, Agent, Interaction, Model, Row


class Nurse(Agent):
    pass


class Room(Agent):
    pass


class Routine(Agent):
    pass


class Urgent(Agent):
    pass


class Treat(Interaction):
    occupancy, interruptible, after_interrupt, duration = EXCLUSIVE, True, RESUME, 4

    def effect(self, source, target, world):
        world.remove(source)


class Rescue(Interaction):
    occupancy, duration = EXCLUSIVE, 2

    def effect(self, source, target, world):
        world.remove(source)


def setup(world):
    first, second, _ = world.spawn(Nurse), world.spawn(Nurse), world.spawn(Room)
    for family, times in ((Routine, (0.5, 1, 1.5)), (Urgent, (2, 6.5, 7))):
        for time in times:
            world.at(time, lambda world, family=family: world.spawn(family))
    world.at(1.75, lambda world: world.off_duty(first, "break"))
    world.at(9, lambda world: world.on_duty(first, "break"))
    world.at(5, lambda world: world.off_duty(second, interrupt=True))
    world.at(8, lambda world: world.on_duty(second))


def model():
    rows = [
        Row(Routine, Treat(), (Nurse, Room), when_busy=QUEUE),
        Row(Urgent, Rescue(), Nurse, when_busy=QUEUE, urgency=1, preempts=True),
    ]
    return Model(rows, setup)
