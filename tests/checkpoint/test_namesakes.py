"""After loading, the caller's own classes and rows mean what they did, and share no state."""

import pytest

from evsim import Agent, Model, Simulation, Update, bodies, load_checkpoint, save_checkpoint

FARM = """
import enum
from dataclasses import dataclass
from evsim import *

SPEED, LOG = 2, []

class Coat(enum.Enum):
    THIN, THICK = 1, 2
    def cost(self): return SPEED * self.value

@dataclass(frozen=True)
class Tag:
    number: int

class Stuck(Exception):
    count = 0

class Animal(Agent):
    n: int = 0
    notes: list = []

class Sheep(Animal):
    coat: Coat = Coat.THIN
    tag: Tag = Tag(1)
    def shear(self):
        self.n += 1

class Dog(Animal):
    def shear(self):
        LOG.append(1)
        self.n += SPEED * len(LOG)

class Puppy(Dog):
    def shear(self):
        super().shear()

class Shear(Interaction):
    duration = 1
    def effect(self, source, target, world):
        source.shear()
        {effect}

ROW = Row(Animal, Shear())

def model():
    measures = dict(n=lambda world: [a.n for a in world.agents(Animal)])
    return Model([ROW], lambda world: [*map(world.spawn, (Sheep, Dog, Puppy))], None, measures)
"""


@pytest.fixture
def saved(module, file):
    def save(effect=""):
        farm = module(FARM.format(effect=effect))
        (simulation := Simulation(farm.model())).run(2)
        save_checkpoint(simulation, file)
        return farm, simulation

    return save


@pytest.mark.parametrize("imported_again", [False, True])
def test_usual_tests_of_a_class_hold(saved, module, file, imported_again):
    farm, _ = saved()
    farm = module(FARM.format(effect="")) if imported_again else farm
    sheep, dog, puppy = load_checkpoint(file).world.agents(farm.Animal)
    assert type(sheep) is farm.Sheep and sheep.coat is farm.Coat.THIN and sheep.tag == farm.Tag(1)
    assert isinstance(dog, farm.Dog) and isinstance(puppy, farm.Dog)
    assert type(dog) == farm.Dog != type(puppy)  # noqa: E721
    assert not isinstance(dog, farm.Puppy | farm.Sheep)


def test_a_class_that_reads_a_variable_keeps_the_saved_runs(saved, file):
    farm, simulation = saved()
    one, other = load_checkpoint(file), load_checkpoint(file)
    whole = simulation.run(4).series
    farm.SPEED = 1000
    assert one.run(4).series == other.run(4).series == whole and len(farm.LOG) == 8


@pytest.mark.parametrize(
    "effect",
    [
        "Sheep.n += 1; source.n += Sheep.n",
        "type(source).n += 1; source.n += type(source).n",
        "source.__class__.n += 1; source.n += source.__class__.n",
        "setattr(Sheep, 'n', Sheep.n + 1); source.n += Sheep.n",
        "Sheep.notes.append(1); source.n += len(Sheep.notes)",
        "for kind in [Stuck]: kind.count += 1; source.n += kind.count",
    ],
)
def test_what_a_run_keeps_on_a_class_is_not_shared(saved, file, effect):
    farm, simulation = saved(effect)
    one, other = load_checkpoint(file), load_checkpoint(file)
    assert one.run(5).series == other.run(5).series == simulation.run(5).series
    assert isinstance(one.world.agents(Agent)[0], farm.Sheep)


@pytest.mark.parametrize(
    "edit",
    [("self.n += 1", "self.n += 50"), ("SPEED, LOG = 2", "SPEED, LOG = 9"), ("= 1, 2", "= 5, 6")],
)
def test_an_edit_since_saving_changes_nothing(saved, module, file, edit):
    effect = "source.n += getattr(source, 'coat', Coat.THICK).cost()"
    whole = saved(effect)[1].run(5).series
    farm = module(FARM.format(effect=effect).replace(*edit))
    resumed = load_checkpoint(file)
    assert resumed.run(5).series == whole
    assert isinstance(resumed.world.agents(farm.Sheep)[0], farm.Sheep)


def test_a_modules_row_stands_for_its_copy(saved, reload, file):
    farm, _ = saved()
    world = reload(load_checkpoint(file)).world
    world.add_row(farm.ROW)
    assert len(world.rows(farm.Sheep)) == 1
    assert len(world.remove_row(farm.ROW)) == 1 and world.rows(farm.Sheep) == []


def test_a_subclass_does_not_take_the_place_of_a_base_of_the_same_name(module, reload):
    farm = module("""
        from evsim import bodies
        class Pedestrian(bodies.Pedestrian):
            age: int = 0
        class Child(bodies.Pedestrian):
            age: int = 0
        def grow(agent, world):
            type(agent).age = agent.age = agent.age + 1
        def setup(world):
            world.spawn(Pedestrian, at=(2, 2)), world.spawn(Child, at=(5, 5))
    """)
    updates = [Update(bodies.Pedestrian, farm.grow)]
    (
        simulation := Simulation(Model([], farm.setup, bodies.Environment(9, 9), updates=updates))
    ).run(3)
    (resumed := reload(simulation)).run(6)
    assert [body.age for body in resumed.world.agents(bodies.Pedestrian)] == [6, 6]
    assert resumed.world.count(farm.Pedestrian) == 1


def test_classes_of_one_name_in_two_modules_stay_apart(module, reload):
    text = "from evsim import Agent\nclass Cell(Agent):\n    log = []\n"
    one, other = module(text, "first"), module(text, "second")
    model = Model([], lambda world: [*map(world.spawn, (one.Cell, other.Cell, other.Cell))])
    world = reload(Simulation(model)).world
    assert [world.count(one.Cell), world.count(other.Cell)] == [1, 2]
