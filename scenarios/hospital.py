"""Patients queue for a bed and keep it, while nurses on shifts care for them in turns.

Times are in hours. A patient waits for a bed until their patience runs out, then needs several
rounds of care with a rest after each. A nurse takes a break after a few rounds, and goes home
once the shift is over and the round in hand is finished. One who is idle or on a break just then
may give one more round. The figures are made up.

The naive engine holds no bed, so it admits everybody, and its ledger shows the beds unused.
"""

from evsim import (
    EXCLUSIVE,
    WAIT,
    Agent,
    Interaction,
    Look,
    Model,
    Row,
    World,
    check_parameters,
)

UNTIL = 24 * 28
SHIFT = 8.0
TIRED = Look("sky", "circle", label="tired")


class Bed(Agent):
    pass


class Nurse(Agent):
    idle = 0.25
    shift_ends: float = 0.0
    rounds: int = 0  # Since the last break.
    available: bool = True


class Patient(Agent):
    idle = 0.1
    bed: Bed | None = None
    rounds_needed: int = 1
    tired: bool = False


class Admit(Interaction):
    occupancy = EXCLUSIVE
    keeps = True
    duration = 0.25

    def trigger(self, source: Patient, target: Bed, world: World) -> bool:
        return source.bed is None

    def effect(self, source: Patient, target: Bed, world: World) -> None:
        source.bed = target

    def abandon(self, source: Patient, target: Bed | None, world: World, progress: float) -> None:
        world.remove(source)  # Gone to another hospital.


class Care(Interaction):
    occupancy = EXCLUSIVE
    mean: float = 0.5
    rounds_per_break: int = 4

    def duration(self, source: Patient, target: Nurse, world: World) -> float:
        return world.random.gamma(4, self.mean / 4)

    def prerequisite(self, source: Patient, target: Nurse, world: World) -> bool:
        return source.bed is not None and target.available

    def effect(self, source: Patient, target: Nurse, world: World) -> None:
        source.rounds_needed -= 1
        source.tired = True
        target.rounds += 1
        # A free nurse is offered to the queue before deciding, so must be able to turn it down.
        target.available = target.rounds < self.rounds_per_break and world.now < target.shift_ends


class Rest(Interaction):
    mean: float = 3.0

    def duration(self, source: Patient, target: None, world: World) -> float:
        return world.random.triangular(0.5 * self.mean, self.mean, 1.5 * self.mean)

    def trigger(self, source: Patient, target: None, world: World) -> bool:
        return source.tired

    def effect(self, source: Patient, target: None, world: World) -> None:
        source.tired = False


class Discharge(Interaction):
    duration = 0.25

    def trigger(self, source: Patient, target: None, world: World) -> bool:
        return source.rounds_needed == 0

    def effect(self, source: Patient, target: None, world: World) -> None:
        if source.bed is not None:
            world.release(source.bed)
        world.remove(source)


class TakeBreak(Interaction):
    duration = 0.25

    def trigger(self, source: Nurse, target: None, world: World) -> bool:
        return not source.available

    def begin(self, source: Nurse, target: None, world: World) -> None:
        # Busy, but worth waiting for. A patient who finds no candidate joins no queue.
        source.available = True

    def effect(self, source: Nurse, target: None, world: World) -> None:
        source.rounds = 0
        source.available = True
        world.wake(source)  # A candidate again for everyone who is waiting.


class GoHome(Interaction):
    duration = 0.0

    def trigger(self, source: Nurse, target: None, world: World) -> bool:
        return world.now >= source.shift_ends

    def effect(self, source: Nurse, target: None, world: World) -> None:
        world.remove(source)


def model(
    beds: int = 20,
    day_nurses: int = 4,
    night_nurses: int = 3,
    rate: float = 0.7,
    patience: float | None = 6.0,
    rounds: int = 7,
    care: float = 0.5,
    rest: float = 3.0,
) -> Model:
    check_parameters(model, locals(), positive="rate rounds care")

    def arrive(world: World) -> None:
        world.spawn(Patient, rounds_needed=world.random.integers(1, 2 * rounds))
        world.after(world.random.exponential(1 / rate), arrive)

    def change_shift(world: World) -> None:
        for _ in range(night_nurses if world.now % 24 < SHIFT else day_nurses):
            world.spawn(Nurse, shift_ends=world.now + SHIFT)

    def setup(world: World) -> None:
        for _ in range(beds):
            world.spawn(Bed)
        world.every(SHIFT, change_shift)
        world.after(world.random.exponential(1 / rate), arrive)

    return Model(
        matrix=[
            Row(Patient, Admit(), Bed, priority=3, when_busy=WAIT, patience=patience),
            Row(Patient, Rest(mean=rest), priority=2),
            Row(Patient, Discharge(), priority=1),
            Row(Patient, Care(mean=care), Nurse, priority=0, when_busy=WAIT),
            Row(Nurse, GoHome(), priority=1),
            Row(Nurse, TakeBreak(), priority=0),
        ],
        setup=setup,
        measures={
            "inpatients": lambda world: sum(p.bed is not None for p in world.agents(Patient)),
            "bed_use": lambda world: world.ledger.utilisation(Bed),
            "bed_wait": lambda world: world.ledger.waits(Admit).mean,
            "care_wait": lambda world: world.ledger.waits(Care).mean,
            "turned_away": lambda world: world.ledger.waits(Admit).expired,
        },
        looks={
            Patient: lambda patient, world: TIRED if patient.tired else Look("blue", "circle"),
            Nurse: Look("green", "diamond"),
            Bed: Look("#3d4653", "square"),
        },
    )
