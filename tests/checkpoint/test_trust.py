"""A checkpoint's code runs only if the reader saved it, or says that they trust it."""

import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from evsim import EvsimError, load_checkpoint, save_checkpoint
from evsim.checkpoint.trust import key_file
from evsim.cli import main
from tests.store.stored_cases import STORED
from tests.tiny import A, simulate


class Mark:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.fixture
def become(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda user: monkeypatch.setenv("EVSIM_CONFIG_DIR", str(tmp_path / user))


@pytest.mark.parametrize("has_a_key", [False, True])
def test_anothers_file_runs_nothing_until_it_is_trusted(become, file, has_a_key):
    become("sender")
    save_checkpoint(simulate([], lambda world: world.spawn(A, n=Mark())), file)
    become("reader")
    if has_a_key:
        save_checkpoint(simulate([], A), "own")
    with pytest.raises(EvsimError, match="not saved by you.*trust=True"):
        load_checkpoint(file)
    done = CliRunner().invoke(main, ["resume", str(file), "--until", "1", "--set", "a=1"])
    assert done.exit_code == 2 and "--trust" in done.stderr and not Path("ran").exists()
    assert CliRunner().invoke(main, ["resume", str(file), "--until", "1", "--trust"]).exit_code == 0
    assert Path("ran").exists()


def test_a_users_own_file_loads_wherever_it_is_moved_but_not_once_changed(become, file):
    become("me")
    save_checkpoint(simulate([], A), file)
    assert key_file().stat().st_mode & 0o077 == 0
    assert key_file().read_bytes() not in file.read_bytes()
    assert load_checkpoint(file.rename("moved")).world.count(A) == 1
    signature = Path("moved").read_bytes()[-64:]
    become("another")
    save_checkpoint(simulate([], lambda world: world.spawn(A, n=Mark())), file)
    file.write_bytes(file.read_bytes()[:-64] + signature)
    become("me")
    with pytest.raises(EvsimError, match="not saved by you"):
        load_checkpoint(file)


def test_with_nowhere_to_keep_a_key_a_file_is_saved_unsigned(become, file):
    Path("home").touch()
    become("home/config")
    save_checkpoint(simulate([], A), file)
    with pytest.raises(EvsimError, match="trust=True"):
        load_checkpoint(file)
    assert load_checkpoint(file, trust=True).world.count(A) == 1


def test_format_1_needs_trust():
    with pytest.raises(EvsimError, match="did not sign.*--trust"):
        load_checkpoint(STORED / "checkpoint-1" / "atm.ckpt")
