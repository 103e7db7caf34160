import pytest
from click.testing import CliRunner

from evsim.cli import main

SCENARIO = '''"""A counter."""
from evsim import *

class Counter(Agent):
    n: int = 0

class Tick(Interaction):
    duration = 1
    def effect(self, source, target, world):
        source.n += 1
        {effect}

def model(size: int = 2, label: str = "n"):
    return Model(
        [Row(Counter, Tick(name=label))],
        lambda world: [world.spawn(Counter) for _ in range(size)],
        measures={{label: lambda world: sum(c.n for c in world.agents(Counter)), {measures}}},
    )
'''


@pytest.fixture
def evsim(tmp_path, monkeypatch):
    """Runs a command in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, words, catch_exceptions=False)


@pytest.fixture
def scenario(tmp_path):
    def write(effect="", measures="", name="mine.py"):
        (tmp_path / name).write_text(SCENARIO.format(effect=effect, measures=measures))
        return name

    return write
