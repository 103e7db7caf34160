"""A saved run of bodies goes on as the unbroken one does, and holds nothing that is derived."""

import copy
import pickle
import pickletools
import zipfile
from functools import cache
from io import BytesIO

import pytest
import shapely
from shapely import LineString, box

from evsim import Agent, Model, ModelError, Row, Simulation, load_checkpoint, save_checkpoint
from evsim import bodies as layer
from evsim.bodies import Body, Door, Environment, Field, Frame, Move, NoRoom, Seek, Sphere, listen
from evsim.checkpoint import schema
from evsim.checkpoint.table import TABLE
from evsim.pickling.pickler import dumps
from tests.bodies.plans import feature, ground_of, two_floors
from tests.bodies.streets import crossroads
from tests.store.stored_cases import CASES, run_on

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")

BY_NAME = {case.name: case for case in CASES}


class Log(Agent):
    kept: object = None


class Walker(Body):
    frustum = Sphere(20)


def walking(setup, speed=1.0, measures=None, **space):
    rows = [Row(Walker, Move(velocity=(speed, 0), duration=1))]
    return Model(rows, setup, Environment(30, 20, **space), measures or {})


@pytest.fixture
def saved(tmp_path):
    def save(simulation):
        save_checkpoint(simulation, path := tmp_path / "run.ckpt")
        return path

    return save


@pytest.mark.parametrize(("name", "until"), [("building", 3.6), ("hills", 3), ("streets", 9)])
def test_a_run_that_is_copied_again_and_again_equals_the_unbroken_one(name, until, saved):
    whole, broken = BY_NAME[name].build(), BY_NAME[name].build()
    for share, again in [
        (0.25, copy.deepcopy),
        (0.5, lambda simulation: load_checkpoint(saved(simulation))),
        (0.83, copy.deepcopy),
    ]:
        broken.run(share * until)
        whole.run(share * until)
        broken = again(broken)
    assert run_on(broken, until) == run_on(whole, until)


@pytest.mark.parametrize("name", ["building", "hills", "streets"])
def test_a_file_holds_no_derived_structure_and_no_private_name(name, saved):
    simulation = BY_NAME[name].build()
    simulation.run(1.3)
    with zipfile.ZipFile(saved(simulation)) as archive:
        contents = [*map(archive.read, archive.namelist())]
    texts = set()
    for content in (content for content in contents if content.startswith(b"\x80")):
        stream = BytesIO(content)
        while stream.tell() < len(content):
            texts |= {value for _, value, _ in pickletools.genops(stream) if type(value) is str}
    assert "body columns.position" in texts
    assert not {text for text in texts if text.startswith(("scipy", "evsim.bodies."))}
    assert not {text for text in texts if text.startswith("shapely.") and "._" in text}
    assert not texts & {
        "_evsim_geometry",
        "_evsim_network",
        "_evsim_lattice",
        "_evsim_row",
        "on_road",
    }


def test_every_public_class_has_a_tag_and_every_entry_fits_its_class():
    public = [getattr(layer, name) for name in layer.__all__]
    assert all(schema.entry_of(each) for each in public if isinstance(each, type))
    for entry in (entry for entry in TABLE if entry.place.startswith("bodies.")):
        if isinstance(found := schema.tagged(entry.tag), type):
            attributes = schema.layout_of(found).attributes
            assert len({*attributes.values()}) == len(attributes), entry.tag


def test_a_column_that_the_table_of_fields_lacks_is_refused(saved):
    simulation = Simulation(walking(lambda world: world.spawn(Walker, (1, 1))))
    simulation.run(0.5)
    columns = vars(simulation.world._evsim.population.motion.table)
    columns["wanted_motion"] = columns.pop("wanted_velocity")
    with pytest.raises(schema.TableError, match="wanted_motion"):
        saved(simulation)


def test_a_listener_goes_on_counting_and_can_still_be_stopped(saved):
    def setup(world):
        heard = world.spawn(Log, kept=[]).kept
        stop = listen(world, lambda change: heard.append((change.time, change.kind)))
        for time in (1, 3, 5):
            world.at(time, lambda world, y=time: world.spawn(Body, (9, y)))
        world.at(4, lambda world: stop())

    simulation = Simulation(walking(setup))
    simulation.run(2)
    resumed = load_checkpoint(saved(simulation))
    resumed.run(6)
    assert resumed.world.agents(Log)[0].kept == [(1, "appeared"), (3, "appeared")]
    assert simulation.world.agents(Log)[0].kept == [(1, "appeared")]


@pytest.mark.parametrize("removed", [False, True])
def test_a_field_spreads_by_the_doors_as_they_were_when_it_was_saved(removed, saved):
    ground = ground_of(
        feature(box(0, 0, 30, 20), "floor"),
        feature(LineString([(5, 0), (5, 20)]), "wall"),
        feature(LineString([(5, 2), (5, 4)]), "door", name="gate"),
    )

    def setup(world):
        door, smoke = world.spawn(Door, name="gate", state="shut"), world.spawn(Field, diffusion=1)
        world.spawn(Log, kept=smoke)
        smoke.add((4, 3), 100)
        world.at(2.55, lambda world: door.open())
        if removed:
            world.at(0.5, lambda world: world.remove(smoke))

    for time in (1, 2.6):
        whole = Simulation(walking(setup, ground=ground))
        whole.run(time)
        resumed = load_checkpoint(saved(whole))
        whole.run(4), resumed.run(4)
        (one,), (other,) = whole.world.agents(Log), resumed.world.agents(Log)
        assert (one.kept.values == other.kept.values).all()
        assert (other.kept.value((6.5, 3)) > 0) != removed


def test_a_field_of_an_agent_can_hold_the_public_values(saved):
    ground, roads, seen = two_floors(), crossroads(), []

    def setup(world):
        world.spawn(Walker, (1, 1)), world.spawn(Walker, (3, 3))
        world.spawn(Log)

    laws = [lambda reaction: seen.append(reaction), *layer.LAWS]
    simulation = Simulation(walking(setup, ground=ground, laws=laws))
    simulation.run(0.5)
    walker = simulation.world.agents(Walker)[0]
    plain = [
        walker.feedback,
        ground.path((1, 1), "gate"),
        Frame(2),
        shapely.box(0, 0, 1, 1).exterior,
    ]
    others = walker.perceive()[0], NoRoom("full"), Frame(1, roads=roads), seen[-1]
    simulation.world.agents(Log)[0].kept = plain, others
    world = load_checkpoint(path := saved(simulation)).world
    same, (percept, error, frame, reaction) = world.agents(Log)[0].kept
    assert same == plain
    assert percept == others[0]._replace(body=world.agents(Walker)[1])
    assert (type(error), str(error)) == (NoRoom, "full")
    assert frame.point((0, 7), Frame()) == others[2].point((0, 7), Frame())
    assert reaction.bodies == [*world.agents(Walker)]
    with zipfile.ZipFile(path) as archive:
        assert not any(b"_unpickle" in archive.read(name) for name in archive.namelist())


def test_a_cached_result_can_hold_a_body_that_is_finding_its_way(saved):
    @cache
    def chosen(name):
        return newest[0]

    def setup(world):
        newest[:] = [world.spawn(Walker, (1, 1))]
        chosen("leader")
        newest[:] = [world.spawn(Body, (9, 3), fixed=True)]

    newest = []
    rows = [Row(Walker, Seek(goal=(20, 3), duration=30))]
    measures = {"y": lambda world: chosen("leader").y}
    whole = Simulation(Model(rows, setup, Environment(30, 20), measures))
    whole.run(1)
    assert load_checkpoint(saved(whole)).run(3).series == whole.run(3).series


def test_a_model_with_maps_forks_and_goes_to_a_worker(saved):
    def model(speed, rise=4):
        maps = {"ground": two_floors(rise), "roads": crossroads()}

        def setup(world):
            world.spawn(Walker, (1, 1, maps["ground"].elevation((1, 1))))

        return walking(setup, speed, **maps)

    simulation = Simulation(pickle.loads(dumps(model(1.0))))
    simulation.run(2.5)
    fork = load_checkpoint(path := saved(simulation), model=model(3.0))
    fork.run(4)
    (walker,) = fork.world.agents(Body)
    assert walker.x == pytest.approx(1 + 3 * 1.0 + 1 * 3.0)  # The move that began at 2 goes on.
    with pytest.raises(ModelError, match="same space"):
        load_checkpoint(path, model=model(3.0, rise=5))
