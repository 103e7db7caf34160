"""Stored code that leaves `when_busy` out goes on meaning SKIP. No other code may."""

from copy import deepcopy

import pytest

from evsim import SKIP, Agent, ModelError, Row, load_checkpoint, save_checkpoint
from tests.store.stored_cases import STORED
from tests.store.test_stored import load, resume
from tests.tiny import A, B, act, later, simulate

old_files = pytest.mark.parametrize(
    "path", [STORED / "unstated" / f"format-{n}.ckpt" for n in (1, 2)], ids=lambda path: path.stem
)


def rules_at_the_end(simulation):
    simulation.run(10)
    rows = [row for agent in simulation.world.agents(Agent) for row in simulation.world.rows(agent)]
    return {row.interaction.name: row.when_busy for row in rows}


@old_files
def test_a_stored_timer_and_a_stored_effect_build_rows_that_skip(path):
    assert rules_at_the_end(load(path)) == {"Pay": SKIP, "Refund": SKIP, "Check": SKIP}


@old_files
def test_they_still_do_when_the_run_has_been_saved_again(path, tmp_path):
    save_checkpoint(load(path), again := tmp_path / "again.ckpt")
    assert rules_at_the_end(deepcopy(load_checkpoint(again)))["Refund"] is SKIP


@old_files
def test_the_stored_model_is_built_again_for_each_fork(path, tmp_path):
    resume(path, "--until", 3, "--set", "pace=0.5", "--checkpoint", again := tmp_path / "again")
    assert "pace=2" in resume(again, "--until", 10, "--set", "pace=2")


def add_unstated(world):
    world.add_row(Row(A, act("Late"), B))


@old_files
def test_new_code_in_an_old_run_is_refused(path):
    simulation = load(path)
    simulation.world.at(7, add_unstated)
    with pytest.raises(ModelError, match="A: Late -> B holds its target"):
        simulation.run(10)


def test_the_code_of_a_new_checkpoint_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("evsim.checkpoint.file.CHECKPOINT_FORMAT", 3)
    save_checkpoint(simulate([], later(1, add_unstated)), path := tmp_path / "new.ckpt")
    with pytest.raises(ModelError, match="A: Late -> B holds its target"):
        load_checkpoint(path).run(2)
