"""A file of another kind, given where a scenario is wanted."""

import pytest
from click.testing import CliRunner

from evsim import Simulation, save_checkpoint
from evsim.cli import main
from evsim.scenarios import atm


def refusal(*words):
    result = CliRunner().invoke(main, [*map(str, words)])
    assert result.exit_code != 0 and "SyntaxError" not in result.output
    return " ".join(result.stderr.split())


@pytest.mark.parametrize("command", ["run", "view", "compare", "matrix"])
def test_a_checkpoint_points_to_resume(tmp_path, command):
    save_checkpoint(Simulation(atm.model()), tmp_path / "a.ckpt")
    assert "go on from it with: evsim resume" in refusal(command, tmp_path / "a.ckpt")


@pytest.mark.parametrize(
    "content", [b"<!doctype html>", b"time,queue\n0,1\n", b'{"cells": null}', b"\x89PNG\0", b""]
)
def test_other_files_are_told_what_a_scenario_is(tmp_path, content):
    (file := tmp_path / "a.data").write_bytes(content)
    assert "A scenario is a Python file" in refusal("run", file)


def test_python_under_another_name_runs(tmp_path):
    (file := tmp_path / "a.txt").write_text("from evsim.scenarios.atm import model")
    assert CliRunner().invoke(main, ["run", str(file), "--until", "1"]).exit_code == 0
