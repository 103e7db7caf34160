import pytest

from evsim import Simulation, audit
from evsim.scenarios import atm, predators, sheep
from evsim.view.replay.overlap_count import OverlapCount
from tests.oracles import chaos, ioda_chaos

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")


def counts(model, until, **options):
    count = OverlapCount(simulation := Simulation(model, trace=True, **options))
    found = audit(simulation.run(until), limit=None)
    return count.total, len(found.overlaps)


@pytest.mark.parametrize("model", [sheep.model(side=9, sheep=40), atm.model(), predators.model()])
def test_it_is_the_audits_count(model):
    counted, audited = counts(model, 8 if model.space else 50, engine="naive")
    assert counted == audited > 0


@pytest.mark.parametrize("seed", range(12))
def test_on_random_models_too(seed):
    model = (ioda_chaos if seed % 3 else chaos).random_model(seed)
    options = {"engine": "naive" if seed % 4 else "event", "effects": ("start", "end")[seed % 2]}
    counted, audited = counts(model, 20, seed=seed, step=0.5, **options)
    assert counted == audited
