import os
import shutil

import pytest

from evsim import Model, Simulation


@pytest.fixture
def eager_collector(monkeypatch):
    """Return to Python every few events, and free removed agents as early as possible."""
    monkeypatch.setattr("evsim.compiled.host.activation.BUDGET", 5)
    monkeypatch.setattr("evsim.compiled.host.activation.FEWEST_REMOVALS", 0)


@pytest.fixture
def private_cache(tmp_path, monkeypatch):
    """For new processes: a cache that has the core, and that no other test's worker adds to."""
    Simulation(Model([], id), compiled=True)
    folder = tmp_path / "cache"
    shutil.copytree(os.environ["EVSIM_CACHE_DIR"], folder, ignore=shutil.ignore_patterns("*.tmp"))
    monkeypatch.setenv("EVSIM_CACHE_DIR", str(folder))
    return folder
