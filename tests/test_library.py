from math import inf, pi

import pytest

from evsim import (
    HERE,
    NEAREST,
    SKIP,
    WAIT,
    Agent,
    Model,
    ModelError,
    Row,
    Simulation,
    Torus,
    Update,
)
from evsim import library as generic
from evsim.library import Approach, Die, Drop, Eat, Flee, Reproduce, Take, Wander
from evsim.minds import Activity, ActivityGraph, GraphAgent

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")


class Walker(Agent):
    def advance(self, distance, world):
        world.forward(self, distance)


class Animal(Walker):
    energy: float = 10.0

    def advance(self, distance, world):
        world.forward(self, distance)
        self.energy -= distance

    def is_hungry(self, world):
        return self.energy < 20

    def digest(self, food, world):
        self.energy += food

    def is_edible(self, world):
        return True

    def be_eaten(self, world):
        world.remove(self)
        return self.energy

    def is_dying(self, world):
        return self.energy <= 0

    def is_fertile(self, world):
        return self.energy >= 18

    def give_birth(self, mate, world):
        self.energy -= 9
        world.spawn(type(self), at=self, energy=9.0)


class Hare(Animal):
    pass


class Fox(Animal):
    pass


class Grass(Agent):
    ripe_at: float = 0.0

    def is_edible(self, world):
        return world.now >= self.ripe_at

    def be_eaten(self, world):
        self.ripe_at = world.now + 8
        return 5.0


class Store(Agent):
    stock: float = 0.0
    capacity: float = inf


class Well(Store):
    pass


class Tank(Store):
    pass


class Cart(Walker):
    stock: float = 0.0
    capacity: float = 0.7


def run(row, *agents, until=1, **options):
    """Run one row on agents given as (family, position, fields), and return them."""
    made = []

    def setup(world):
        made.extend(world.spawn(family, at=at, **fields) for family, at, fields in agents)

    simulation = Simulation(Model([row], setup, Torus(20, 20)), **options)
    simulation.run(until)
    return simulation.world, *made


def test_wander_turns_within_its_limit_and_takes_one_step():
    _, *walkers = run(Row(Walker, Wander(step=2, turn=0.5)), *[(Walker, (5, 5), {})] * 200)
    headings = [walker.heading for walker in walkers]
    assert -0.5 <= min(headings) < -0.45 and 0.45 < max(headings) <= 0.5
    assert [abs(complex(w.x - 5, w.y - 5)) for w in walkers] == pytest.approx([2] * 200)


@pytest.mark.parametrize(("until", "x"), [(1, 19), (2, 17.5), (9, 17.5)])
def test_approach_goes_the_short_way_and_stops_at_the_gap(until, x):
    row = Row(Hare, Approach(step=2, gap=0.5), Grass)
    _, hare, _ = run(row, (Hare, (1, 5), {}), (Grass, (17, 5), {}), until=until)
    assert (hare.x, hare.y, hare.energy) == pytest.approx((x, 5, 10 - (21 - x)))


def test_all_flee_one_threat_and_those_on_its_spot_scatter():
    row = Row(Hare, Flee(step=3), Fox)
    hares = [(Hare, (5, 6), {}), (Hare, (5, 5), {}), (Hare, (5, 5), {})]
    world, fox, north, a, b = run(row, (Fox, (5, 5), {}), *hares)
    assert (north.x, north.y, north.heading) == pytest.approx((5, 9, pi / 2))
    assert [world.distance(fox, hare) for hare in (a, b)] == pytest.approx([3, 3])
    assert a.heading != b.heading


def test_only_one_of_the_hungry_eats_and_only_what_is_edible():
    hares = [(Hare, (5, 5), {"energy": energy}) for energy in (10, 10, 30)]
    _, _, *fed = run(Row(Hare, Eat(), Grass, when_busy=SKIP), (Grass, (5, 5), {}), *hares, until=8)
    assert sorted(hare.energy for hare in fed) == [10, 15, 30]


def test_die_removes_only_the_dying():
    _, dead, well = run(Row(Hare, Die()), (Hare, None, {"energy": 0}), (Hare, None, {}))
    assert (dead.alive, well.alive) == (False, True)


def test_die_as_an_update_does_not_wait_for_the_agent_to_be_free():
    def setup(world):
        world.at(2.5, lambda world, hare: setattr(hare, "energy", 0), world.spawn(Hare))

    model = Model([Row(Hare, Wander(duration=9))], setup, updates=[Update(Hare, Die())])
    (walk,) = Simulation(model, trace=True).run(20).trace
    assert (walk.end, walk.outcome) == (3, "aborted")


@pytest.mark.parametrize(
    ("target", "energies", "young"),
    [(None, (20, 20), 2), (None, (20, 5), 1), (Hare, (20, 20), 1), (Hare, (20, 5), 0)],
)
def test_reproduce_alone_or_with_a_fertile_mate(target, energies, young):
    hares = [(Hare, None, {"energy": energy}) for energy in energies]
    world, *_ = run(Row(Hare, Reproduce(), target, when_busy=SKIP), *hares)
    assert world.count(Hare) == 2 + young


@pytest.mark.parametrize(
    ("amount", "stock", "capacity", "moved"), [(2, 9, 9, 2), (inf, 3, 9, 3), (inf, 9, 5, 4)]
)
def test_take_and_drop_stop_at_the_amount_the_stock_or_the_room(amount, stock, capacity, moved):
    pair = (Well, None, {"stock": stock}), (Tank, None, {"stock": 1, "capacity": capacity})
    for row in (
        Row(Tank, Take(amount=amount), Well, when_busy=SKIP),
        Row(Well, Drop(amount=amount), Tank, when_busy=SKIP),
    ):
        _, well, tank = run(row, *pair)
        assert (well.stock, tank.stock) == (stock - moved, 1 + moved)


def test_one_take_fills_exactly():
    assert 0.2 + (0.9 - 0.2) < 0.9
    pair = (Well, None, {"stock": 5}), (Tank, None, {"stock": 0.2, "capacity": 0.9})
    assert run(Row(Tank, Take(), Well, when_busy=SKIP), *pair)[2].stock == 0.9


@pytest.mark.parametrize("name", generic.__all__)
def test_a_family_without_the_primitives_is_reported(name):
    interaction = getattr(generic, name)()
    with pytest.raises(ModelError, match=f"{name} needs its source to have .* Agent does not"):
        Row(Agent, interaction)


@pytest.mark.parametrize(
    ("source", "interaction", "lacks"),
    [
        (Hare, Eat(), "is_edible, be_eaten"),
        (Hare, Reproduce(), "is_fertile"),
        (Cart, Take(), "stock"),
        (Cart, Drop(), "stock, capacity"),
    ],
)
def test_a_target_without_the_primitives_is_reported(source, interaction, lacks):
    with pytest.raises(ModelError, match=f"needs its target to have {lacks}, and Walker"):
        Row(source, interaction, Walker, when_busy=SKIP)


@pytest.mark.parametrize("interaction", [Approach, Flee, Eat, Take, Drop])
def test_a_missing_target_or_a_count_is_reported_when_the_row_is_made(interaction):
    class Anyone(Hare):
        stock = capacity = 1.0

    for make in (Row, Update):
        with pytest.raises(ModelError, match=f"{interaction.__name__} needs a target"):
            make(Anyone, interaction())
    with pytest.raises(ModelError, match="A needs a target"):
        ActivityGraph([Activity("A", interaction())]).rows(type("Mind", (Anyone, GraphAgent), {}))
    with pytest.raises(ModelError, match="takes one target"):
        Row(Anyone, interaction(), Anyone, count=2, when_busy=SKIP)


def test_reproduce_takes_one_mate_at_most():
    assert Update(Hare, Reproduce()).name == "Reproduce"
    with pytest.raises(ModelError, match="takes one target"):
        Row(Hare, Reproduce(), Hare, count=(1, 2), when_busy=SKIP)


@pytest.mark.parametrize("amount", [-1, float("nan"), "2"])
def test_an_amount_is_a_number_from_zero_up(amount):
    for interaction in (Take, Drop):
        with pytest.raises(ModelError, match=f"{interaction.__name__}.amount must be"):
            interaction(amount=amount)


def scatter(world, family, number, **fields):
    for _ in range(number):
        world.spawn(family, at=(world.random.uniform(0, 12), world.random.uniform(0, 12)), **fields)


def meadow():
    def setup(world):
        world.tile(Grass)
        scatter(world, Hare, 30)
        scatter(world, Fox, 2, energy=17.0)

    rows = [
        Row(Animal, Die(), priority=4),
        Row(Hare, Flee(step=0.5), Fox, priority=3, within=1.0),
        Row(Hare, Reproduce(), Hare, priority=2, within=2.0, when_busy=SKIP),
        Row(Fox, Reproduce(), priority=2),
        Row(Hare, Eat(), Grass, priority=1, within=HERE, when_busy=SKIP),
        Row(Fox, Eat(), Hare, priority=1, within=1.0, when_busy=WAIT),
        Row(Fox, Approach(), Hare, priority=0.5, within=3.0),
        Row(Animal, Wander()),
    ]
    return Model(rows, setup, Torus(12, 12))


class Fetch(Approach):
    def trigger(self, source, target, world):
        return source.stock == 0 and target.stock > 0


class Deliver(Approach):
    def trigger(self, source, target, world):
        return source.stock > 0 and target.stock < target.capacity


def haulage(choose=None):
    def setup(world):
        scatter(world, Well, 2, stock=5.0)
        scatter(world, Tank, 2, capacity=6.0)
        scatter(world, Cart, 4)

    rows = [
        Row(Cart, Take(duration=0.5), Well, priority=1, within=0.1, when_busy=WAIT),
        Row(Cart, Drop(amount=0.3), Tank, priority=1, within=0.1, when_busy=WAIT),
        Row(Cart, Fetch(step=4), Well, choose=choose),
        Row(Cart, Deliver(step=4), Tank, choose=choose),
    ]
    return Model(rows, setup, Torus(12, 12))


def test_the_library_drives_a_food_chain():
    outcomes = Simulation(meadow()).run(60).outcomes
    assert {name for name, count in outcomes.items() if count["done"]} == {
        "Approach",
        "Die",
        "Eat",
        "Flee",
        "Reproduce",
        "Wander",
    }


@pytest.mark.parametrize("engine", ["event", "parallel", "single", "naive"])
def test_the_library_drives_a_haulage_firm_that_loses_nothing(engine):
    simulation = Simulation(haulage(NEAREST), engine)
    simulation.run(200)
    tanks = simulation.world.values(Tank, "stock")
    assert tanks.sum() == pytest.approx(10) and tanks.max() <= 6


@pytest.mark.slow
@pytest.mark.parametrize("model", [meadow, haulage])
def test_the_library_compiles(model):
    pytest.importorskip("numba")
    plain, fast = (Simulation(model(), trace=True, compiled=c).run(40) for c in (False, True))
    assert len(plain.trace) > 50 and fast.trace == plain.trace
