"""Linear fields, updates, rows that come and go, roles, timers and SimPy's own objects."""

import simpy

from evsim import EXCLUSIVE, WAIT, Agent, Box, Interaction, Linear, Model, Row, Update


def exhausted(world, worker):
    worker.crossings += 1
    world.set_rate(worker, "energy", 3)


def rested(world, worker):
    worker.crossings += 1
    world.set_rate(worker, "energy", -1 - worker.id / 7)


class Worker(Agent):
    energy = Linear(6, rate=-1, low=0, high=10, falls_to={1: exhausted}, rises_to={9: rested})
    crossings: int = 0
    age: int = 0
    done: float = 0.0


class Foreman(Worker):
    idle = 0.4
    orders: int = 0


class Retired(Agent):
    idle = None


class Office(Agent):
    calls: list = []
    timers: dict = {}
    taken: list = []
    gone: object = None
    record: object = None
    waits: object = None
    holder: object = None
    parts: dict = {}

    def note(self, event):
        self.calls.append(event.env.now)


class Work(Interaction):
    gain = 1.0

    def duration(self, source, target, world):
        return world.random.exponential(1.5)

    def effect(self, source, target, world):
        source.done += self.gain * source.energy
        (office,) = world.agents(Office)
        office.record, office.waits = world.current, world.ledger.waits(Work)


class Instruct(Interaction):
    occupancy = EXCLUSIVE
    duration = 0.8

    def effect(self, source, target, world):
        source.orders += 1

    def begin(self, source, target, world):
        world.agents(Office)[0].holder = world.ledger.holder(target)


class Birthday(Interaction):
    duration = 1

    def effect(self, source, target, world):
        source.age += 1


def bonus(worker, world):
    worker.done += 0.25


def ring(world, office, number):
    office.calls.append(number)


def errand(env, office):
    yield env.timeout(1)
    office.calls.append(-1)


def use_simpy(world, office):
    env = world.env
    parts = office.parts
    parts["desk"] = simpy.Resource(env, 1)
    parts["lift"] = simpy.PriorityResource(env, 1)
    parts["tank"] = simpy.Container(env, 10, init=2)
    parts["shelf"] = simpy.Store(env)
    parts["signal"] = env.event()
    parts["ended"] = env.process(errand(env, office))
    parts["first"], parts["second"] = parts["desk"].request(), parts["desk"].request()
    parts["ride"] = parts["lift"].request(priority=2)
    late = env.timeout(14.25, "late")
    waited = [parts["second"], parts["tank"].get(5), parts["shelf"].get(), late & parts["signal"]]
    for event in waited:
        event.callbacks.append(office.note)


def free_simpy(world, office):
    parts = office.parts
    parts["desk"].release(parts["first"])
    parts["tank"].put(4)
    parts["shelf"].put("file")
    parts["signal"].succeed()


def model(gain: float = 1.0):
    work, overtime = Row(Worker, Work(gain=gain)), Row(Worker, Work(name="Overtime"), priority=1)
    paid = Update(Worker, bonus, every=1.5, priority=1)

    def change(world, office, workers):
        world.add_row(overtime, who=workers[0])
        world.remove_row(work, who=workers[1])
        world.add_row(Row(Worker, Work(name="Inspect")), who=Foreman)
        world.add_row(Update(Foreman, bonus, every=0.7))
        office.taken = [*world.remove_row(paid), *world.remove_row("Sweep")]
        world.become(workers[2], Foreman, orders=10)
        world.become(workers[3], Retired)
        office.gone = workers[4]
        world.remove(workers[4])
        office.timers["cancelled"].cancel()

    def change_back(world, office, workers):
        for row in office.taken:
            world.add_row(row)
        world.add_row(work, who=workers[1])
        world.remove_row(overtime, who=workers[0])
        world.become(workers[3], Worker)
        office.timers["periodic"].cancel()
        office.timers["later"].cancel()
        office.calls.append(office.gone.energy)

    def setup(world):
        office = world.spawn(Office)
        workers = [world.spawn(Worker, at=(k, 1), energy=3 + k) for k in range(7)]
        office.timers = {
            "fired": world.at(1, ring, office, 100),
            "cancelled": world.at(12, ring, office, 200),
            "later": world.after(19, ring, office, 400),
            "periodic": world.every(2.5, ring, office, 1000),
        }
        world.at(4.2, change, office, workers)
        world.at(11, type(world).interrupt, workers[5])
        world.at(13, free_simpy, office)
        world.at(16.1, change_back, office, workers)
        use_simpy(world, office)

    matrix = [
        work,
        Row(Worker, Work(name="Sweep", gain=0.1)),
        Row(Foreman, Instruct(), Worker, when_busy=WAIT, patience=2),
    ]
    measures = {
        name: lambda world, name=name: [getattr(worker, name) for worker in world.agents(Worker)]
        for name in ("crossings", "age")
    }
    measures |= {
        "energy": lambda world: float(world.values(Worker, "energy").sum()),
        "done": lambda world: float(world.values(Worker, "done").sum()),
        "calls": lambda world: float(sum(world.agents(Office)[0].calls)),
        "last": lambda world: (record := world.agents(Office)[0].record) and record.duration,
        "foremen": lambda world: world.ledger.mean_count(Foreman),
    }
    return Model(matrix, setup, Box(8, 3), measures, updates=[Update(Worker, Birthday(), 2), paid])
