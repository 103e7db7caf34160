"""A run that could never finish is refused before it starts."""

import os

import pytest
from click.testing import CliRunner

from evsim import ModelError, Simulation
from evsim.cli import main
from evsim.engine.time import length
from evsim.scenarios import atm


def test_the_limit_counts_samples_and_the_run_can_go_on(monkeypatch):
    monkeypatch.setattr(length, "MOST_SAMPLES", 10)
    simulation = Simulation(atm.model(), every=0.5)
    with pytest.raises(ModelError, match=r"11 samples, and the limit is 10\. .* every"):
        simulation.run(5.5)
    assert simulation.world.now == 0 and len(simulation.run(5).series["time"]) == 11


def test_a_tiny_step_matters_only_on_a_stepped_engine():
    assert Simulation(atm.model(), step=1e-9).run(100).until == 100
    with pytest.raises(ModelError, match="steps, and the limit"):
        Simulation(atm.model(), "naive", step=1e-9).run(100)


@pytest.mark.parametrize(
    ("words", "option"),
    [
        ("run atm --out o --every 1e-9", "--every"),
        ("run atm --out o --engine single --step 1e-9", "--step"),
        ("run atm --out o --checkpoint c --checkpoint-every 1e-9", "--checkpoint-every"),
        ("compare atm --out o --every 1e-9", "--every"),
        ("compare atm --out o --step 1e-9", "--step"),
        ("compare atm --out o --steps 1,1e-9", "--step"),
        ("view atm --every 1e-9", "--every"),
        ("view atm --engine naive --step 1e-9", "--step"),
        ("view atm --live --every 1e-9", "--every"),
        ("sweep atm --out o --every 1e-9", "--every"),
        ("sweep atm --out o --vary engine=event,naive --vary step=1,1e-9", "--step"),
        ("diverge atm --step 1e-9", "--step"),
        ("explain atm --agent 1 --at 100 --engine naive --step 1e-9", "--step"),
    ],
)
def test_commands_refuse_and_leave_nothing(tmp_path, monkeypatch, words, option):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, words.split())
    assert result.exit_code == 2 and option in result.stderr and not os.listdir()
