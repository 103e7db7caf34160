import os

import pytest

from evsim import Agent, EvsimError, Model, Simulation
from evsim.scenarios import atm
from evsim.study.sweep.sweep import sweep
from tests.study.sweeping import table, write_scenario


def test_each_row_is_the_run_that_it_names():
    vary = {"engine": ["event", "naive"], "rate": "0.5:1:0.5"}
    result = sweep("atm", vary, fixed={"machines": 1}, replications=2, seed=5, until=20, warmup=8)
    order = [(e, r, s) for e in ("event", "naive") for r in (0.5, 1.0) for s in (5, 6)]
    assert [(row["engine"], row["rate"], row["seed"]) for row in result.rows] == order
    for row, (engine, rate, seed) in zip(result.rows, order, strict=True):
        simulation = Simulation(atm.model(machines=1, rate=rate), engine, seed, trace=True)
        run = simulation.run(20)
        assert (row["machines"], row["interactions"]) == (1, run.interactions)
        for name in list(run.series)[1:]:
            assert row[f"{name}_last"] == run.series[name][-1]
        waiting = simulation.world.ledger.mean_waiting("Withdraw", 8)
        assert row["queue_mean"] == pytest.approx(waiting)
    assert result.to_pandas().shape == (8, len(result.columns))


@pytest.mark.slow
def test_replications_differ_and_workers_do_not_matter(tmp_path):
    path = write_scenario(tmp_path)
    one, two = (sweep(path, replications=8, until=5, workers=n).rows for n in (1, 2))
    assert one == two
    assert len({row["far_last"] for row in one}) == 8
    assert {row["interactions"] for row in one} == {5}  # One walker: no run saw another's module.


@pytest.mark.slow
def test_failures_are_recorded_alike_and_the_rest_go_on(tmp_path):
    path = write_scenario(tmp_path)
    vary = {"fault": ["raise", "exit", "crash", ""], "pace": "slow"}
    for count in (1, 2):
        result = sweep(path, vary, until=4, workers=count, out=tmp_path / str(count))
    assert table(tmp_path / "1") == table(tmp_path / "2")
    assert result.failed == 3
    assert [row["error"] for row in result.rows] == [
        "ValueError: (<object object>, 'walk.py') (Raised in setup) [walk.py, line 26]",
        "The model called sys.exit(3). [walk.py, line 28]",
        "The run's process ended with exit status 9.",
        None,
    ]
    assert [row["interactions"] for row in result.rows] == [None, None, None, 2]


def test_a_run_whose_process_is_killed_once_is_done_again(tmp_path):
    def model():
        def setup(world):
            if not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os._exit(1)

        return Model([], setup)

    assert sweep(model, workers=1).rows[0]["status"] == "ok"
    assert (tmp_path / "killed").exists()


def test_extinction_leaves_a_mean_missing():
    (row,) = sweep("sheep", {"sheep": 3}, fixed={"side": 5, "eat_gain": 0}, warmup=90).rows
    assert (row["status"], row["sheep"], row["sheep_last"], row["sheep_mean"]) == ("ok", 3, 0, 0)
    assert row["energy_last"] is row["energy_mean"] is None


def test_a_warm_up_to_the_end_keeps_the_last_sample():
    until = 1 + 1e-11  # The run ends on the tick before.
    (row,) = sweep("atm", until=until, warmup=until).rows
    assert row["queue_mean"] == row["queue_last"] is not None


def test_a_parameter_keeps_its_name():
    def model(step: int = 0, seed: str = "oat", n_last: int = 7):
        return Model([], lambda world: None, measures={"n": lambda world: step})

    (row,) = sweep(model, {"step": [3], "run.step": [0.5]}, seed=4, until=1).rows
    expected = {"step": 3, "run.step": 0.5, "seed": "oat", "run.seed": 4}
    assert row.items() >= {**expected, "n_last": 7, "run.n_last": 3}.items()


def test_a_function_is_known_by_the_code_and_values_that_it_uses(tmp_path):
    def make(default):
        class Thing(Agent):
            size: int = default

        return lambda: Model([], lambda world: world.spawn(Thing))

    assert sweep(make(1), until=1, out=tmp_path).rows == sweep(make(1), until=1, out=tmp_path).rows
    with pytest.raises(EvsimError, match="<lambda> has changed"):
        sweep(make(2), until=1, out=tmp_path)
