import re
from html import unescape
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from evsim.loading.scenario import bundled, load_scenario
from tests.tiny import few_agents

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")

FARM = '''"""A farm."""
from evsim import *

print("loading")

class Animal(Agent):
    """Lives on the farm.

    A note for programmers."""
    fat = Linear(5, -2, low=0, falls_to={1: lambda world, agent: world.remove(agent)})

class Hen(Animal):
    eggs: int = 3
    idle = 0.3

class Fox(Animal):
    idle = None

class Sick(Hen):
    pass

class Hunt(Interaction):
    duration = 1.25
    occupancy = EXCLUSIVE
    keeps = True
    bite: float = 0.5
    def prerequisite(self, source, target, world): return True

def lay(agent, world): pass
def dawn(world): pass

def model(label: str = "Peck", file: str = "none"):
    def setup(world):
        hens = [world.spawn(Hen) for _ in range(4)]
        world.spawn(Fox)
        world.remove_row(label, hens[0])
        world.every(24, dawn)
        world.at(3, lambda world: None).cancel()
    rows = [
        Row(Fox, Hunt(bite=2), Hen, 2, within=3, when_busy=WAIT, patience=4),
        Row(Hen, Interaction(name=label, duration=1)),
        Row(Fox, Interaction(name="Infect"), Hen, within=HERE, rate=0.3),
        Row(Hen, Interaction(name="Age"), rate=lambda s, t, w: 0.1, max_rate=0.7),
    ]
    updates = [Update(Hen, lay, every=2), Update(Fox, lay, synchronous=True)]
    return Model(rows, setup, Torus(8, 6), updates=updates)
'''


@pytest.fixture
def describe(evsim):
    Path("farm.py").write_text(FARM)

    def run(*words):
        result = evsim("describe", "farm.py", *words)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    return run


def test_it_tells_the_model_as_the_setup_leaves_it(describe):
    text = describe()
    assert text.startswith("## Process overview and scheduling\n")
    for fact in (
        "a rectangle of 8 by 6, whose opposite edges are joined",
        "**Animal**: 5 at the start, counting its kinds. Lives on the farm. Fields: fat (5, "
        "changing by -2 per time unit at first; never below 0; an unnamed function is called when "
        "it falls to 1).",
        "**Hen**, a kind of Animal: 4 at the start. Fields: eggs (3).",
        "**Sick**, a kind of Hen: none at the start.",
        "| Fox |  | Hunt, Infect |",
        "**Hunt** (priority 2), on one Hen within a distance of 3. Parameters: bite = 2. Its "
        "prerequisite must hold. It lasts 1.25 time units. It holds its target, even after its end",
        "waits for a patience of 4 time units",
        "At the start, 3 of the 4 can do it.",
        "**Infect** happens for each Fox and each Hen in the same unit cell, at a rate of 0.3. It "
        "is instantaneous",
        "of at most 0.7",
        "**Sick**: Hunt by Fox and Infect by Fox.",
        "No interaction has Fox as its target family.",
        "to each Hen at time 0 and then every 2 time units.\n",
        "to each Fox at time 0 and then every 1 time unit. It is synchronous",
        "these:\n\n- **dawn** is due at time 0 and then every 24 time units.\n\n",
        "Each Hen rests for 0.3 time units.",
        "Each Fox sleeps until it is woken",
    ):
        assert fact in text
    assert "programmers" not in text


@pytest.mark.parametrize(
    ("words", "told", "untrue"),
    [
        ("", ["is continuous", "Poisson process", "applied at its end", "random order"], ["steps"]),
        ("--effects start", ["applied at its start"], ["applied at its end"]),
        ("--engine single", ["no agent is in two", "1 − exp(−rate × step)"], ["continuous"]),
        (
            "--engine naive --step 0.5",
            ["lasts 1.5 time units (1.25, rounded", "rests for 0.5", "never holds a target"],
            ["waits", "until a release", "Poisson"],
        ),
        ("--engine naive --schedule fixed", ["order of their birth"], ["random order"]),
        ("--engine naive --schedule by_family", ["(at the start: Hen, Fox)"], []),
        ("--engine naive --schedule Fox,Hen", ["by family (Fox, Hen, then"], []),
        ("--engine naive --schedule synchronous", ["Updating is synchronous"], ["one at a time"]),
        (
            "--schedule poisson",
            ["mean of 1.25", "intervals of mean 2", "each Fox at time 0", "mean of 0.3"],
            ["It lasts"],
        ),
    ],
)
def test_it_tells_the_engine_and_the_schedule_that_were_given(describe, words, told, untrue):
    text = describe(*words.split())
    assert [fact for fact in told if fact not in text] == []
    assert [fact for fact in untrue if fact in text] == []


@pytest.mark.parametrize(
    "label",
    [
        "<b>a</b> &amp; c",
        "a|b\n# c",
        "*a* _b_ `c` ~~d~~ \\",
        "![a](http://b.org) www.c.d e@f.g",
    ],
)
def test_a_name_stays_text(describe, label):
    def page(name):
        reader = MarkdownIt("commonmark").enable(["table", "strikethrough"])
        return reader.render(describe("--set", f"label=x{name}x"))

    odd, plain = page(label), page("PLAIN")
    assert re.findall("<[^>]*>", odd) == re.findall("<[^>]*>", plain)
    assert unescape(odd) == unescape(plain).replace("PLAIN", label.replace("\n", " "))


def test_it_names_no_folder(describe, evsim, tmp_path):
    text = evsim("describe", str(tmp_path / "farm.py"), "--set", f"file={tmp_path}/a.csv").stdout
    assert 'file = ".../a.csv"' in text and tmp_path.name not in text.replace("\\", "")


@pytest.mark.slow
@pytest.mark.parametrize("name", bundled())
def test_every_bundled_scenario_has_its_interactions_told(evsim, name):
    module = load_scenario(name).module
    values = few_agents(module)
    text = evsim("describe", name, *(f"--set={k}={v}" for k, v in values.items())).stdout
    names = {row.interaction.name for row in module.model(**values).matrix} - {"Choose"}
    assert [name for name in names if f"**{name}**" not in text] == []
    assert "### Schedule" in text and not re.search(r"0x[0-9a-f]{6}|_evsim|None", text)
