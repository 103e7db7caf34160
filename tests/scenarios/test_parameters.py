"""Every number that a bundled scenario takes is checked, and is refused by its name."""

import re
from math import inf, nan

import numpy as np
import pytest
from click.testing import CliRunner

from evsim import ModelError, Simulation, check_parameters
from evsim.cli import main
from evsim.loading.scenario import bundled, load_scenario
from tests.tiny import few_agents

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")
SHARES = {
    "callcentre": "all_rounders retry",
    "cooperation": "defectors",
    "emergency": "phone_share",
    "epidemic": "chattiness",
    "festival": "late_share hungry_share",
    "genes": "active neutral inhibited",
    "life": "density",
    "predators": "sheep_fertility wolf_fertility",
    "sheep": "jitter ripe",
    "wolf": "jitter ripe",
}


def numbers_of(scenario):
    found = {n: p.kinds for n, p in scenario.parameters.items() if {int, float} & {*p.kinds}}
    assert found
    return found


@pytest.mark.parametrize("name", bundled())
def test_senseless_values_are_refused_by_name(name):
    scenario = load_scenario(name)
    for parameter, kinds in numbers_of(scenario).items():
        senseless = [-1, -5.0, nan, inf, -inf, "3", True]
        senseless += [3.5] * (float not in kinds) + [None] * (type(None) not in kinds)
        senseless += [1.01, 30] * (parameter in SHARES.get(name, "").split())
        for value in senseless:
            with pytest.raises(ModelError, match=f"^The parameter {parameter} must be"):
                scenario.build({parameter: value})


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")  # Such as for the mean of nothing.
@pytest.mark.parametrize("name", bundled())
def test_zero_runs_or_is_refused_by_name(name):
    scenario = load_scenario(name)
    for parameter in numbers_of(scenario):
        try:
            model = scenario.build(few_agents(scenario.module) | {parameter: 0})
        except ModelError as error:
            assert re.search(rf"\b{parameter}\b", str(error))
        else:
            assert not Simulation(model).run(2).partial


@pytest.mark.parametrize("setting", ["ripe=30", "regrowth=-5", "side=0"])
def test_the_command_names_the_parameter(setting):
    result = CliRunner().invoke(main, ["run", "sheep", "--set", setting])
    assert result.exit_code != 0
    assert f"The parameter {setting.partition('=')[0]} must be" in result.stderr


def test_a_scenario_of_ones_own():
    def model(count: int = 1, drift: float = 0, wait: float | None = None, kind="a", rate=2):
        values = {**locals()}
        del values["drift"]
        check_parameters(model, values, positive="count, rate")

    model(count=np.int64(3), drift=-1, rate=0.5)
    with pytest.raises(ModelError, match="rate must be more than zero, not 0"):
        model(rate=0)
    with pytest.raises(ModelError, match="no numeric parameter 'cuont'. Did you mean 'count'"):
        check_parameters(model, {}, shares="cuont")
