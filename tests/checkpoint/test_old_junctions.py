"""Runs that were saved when one vehicle held a whole junction. Each has vehicles inside one."""

import pickle
import sys

import pytest

from evsim import audit, load_checkpoint
from evsim.bodies import Vehicle
from tests.bodies.streets import footprints
from tests.store.stored_cases import STORED, summarise

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")
# As the version that wrote each read it: its trace's digest, and a sum over its vehicles' motion.
SAVED = {
    (1, "traffic"): ("fcc2a9692c7adde1", 5762.305212),
    (1, "streets"): ("1c1929aecbe05ff9", 1848.418784),
    (2, "traffic"): ("fcc2a9692c7adde1", 5762.305212),
    (2, "streets"): ("1c1929aecbe05ff9", 1848.418784),
    (3, "traffic"): ("30f1746862bce9bc", 6169.61345),
    (3, "streets"): ("3a0522fa4bb65409", 1877.288346),
}


@pytest.mark.parametrize(("version", "name"), SAVED)
def test_it_opens_as_it_was_and_goes_on_by_zones(version, name):
    if version == 1 and sys.version_info[:2] != (3, 11):
        pytest.skip("the file holds code for Python 3.11")
    simulation = load_checkpoint(STORED / f"checkpoint-{version}" / f"{name}.ckpt", trust=True)
    past, world = simulation.result(), simulation.world
    motion = sum(c.x + c.y + c.heading + c.speed + c.place[1] for c in world.agents(Vehicle))
    digest, expected = SAVED[version, name]
    assert (summarise(past)["trace"][:16], motion) == (digest, pytest.approx(expected, abs=1e-4))

    copy = pickle.loads(pickle.dumps(simulation))
    for second in range(1, 26):
        result = simulation.run(past.until + second)
        shapes = footprints(world.agents(Vehicle))
        assert not any(a.intersects(b) for k, a in enumerate(shapes) for b in shapes[:k])
    assert summarise(copy.run(result.until)) == summarise(result)
    crossings = [r for r in result.trace if r.interaction == "Cross"]
    old = [r for r in crossings if r.id < len(past.trace)]
    assert all(r.occupancy == "exclusive" and r.end is not None for r in old)
    assert {r.occupancy for r in crossings[len(old) :]} == {"parallel"}
    assert not audit(result).violations
