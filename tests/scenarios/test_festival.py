import pytest

from evsim import ModelError, Simulation
from evsim.scenarios import festival
from tests.oracles.overlaps import forbidden_overlaps

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")


@pytest.mark.parametrize(("agents", "engine"), [(1, "single"), (30, "event"), (20, "parallel")])
def test_everybody_goes_home(agents, engine):
    model = festival.model(agents, set_length=10, hungry_share=0.5)
    result = Simulation(model, engine, every=4, trace=True).run(200)
    series = result.series
    assert not forbidden_overlaps(result.trace)
    assert series["gone"][-1] == agents and series["gone"][5] == 0
    assert agents == 1 or (series["meals"][-1] and max(series["changing_stage"]))


def test_on_the_naive_engine_a_stall_serves_several_at_once():
    model = festival.model(30, hungry_share=1.0)
    assert forbidden_overlaps(Simulation(model, "naive", trace=True).run(32).trace)


def test_a_visitor_makes_for_a_gate_in_view_or_else_for_the_south_one():
    simulation = Simulation(festival.model(30, sets=1, late_share=0))
    world = simulation.world
    simulation.run(festival.OPENING)
    seen = {
        v: [p.body.gate for p in v.perceive(festival.Sign)] for v in world.agents(festival.Visitor)
    }
    simulation.run(festival.OPENING + 5)
    chosen = {visitor: visitor.goal for visitor in seen if visitor.errand == "leave"}
    assert len({*chosen.values()}) > 2
    assert all(gate == [*seen[visitor], "south"][0] for visitor, gate in chosen.items())


@pytest.mark.parametrize("bad", [{"agents": 0}, {"sets": 0}, {"hungry_share": 2}])
def test_bad_parameters(bad):
    with pytest.raises(ModelError, match=next(iter(bad))):
        festival.model(**bad)
