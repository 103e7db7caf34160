"""A scenario to fill in, with a family for each breed and a method for each primitive."""

import json
import os
import re
from keyword import iskeyword
from pathlib import Path

from evsim.ioda.blocks import Blocks
from evsim.ioda.entries import MatrixEntry
from evsim.ioda.names import PERCEPTION, Methods, methods_needed

_IMPORTED = ("Agent", "Model", "Path", "Torus", "World", "NotImplementedError")
_PURPOSES = {
    "test": "A test: return True or False.",
    "action": "An action.",
    "key": "A policy's key: return a number.",
    "filter": "A filter: return those of the tuple `other` to keep.",
}
_SCENARIO = '''"""An IODA model, read from its two files.

Write each primitive, then the setup. In a primitive, `other` is ioda:my-target: an agent, None
in a row with no target, or a tuple in the source's actions under a list policy. Leave out the
arguments that you do not need. A family perceives all that is within a row's distance, unless it
has a method {perception}(self, world) that returns the agents it perceives.
"""

from math import pi
from pathlib import Path

from evsim import Agent, Model, Torus, World, load_ioda

FOLDER = Path(__file__).parent
INTERACTIONS = FOLDER / {interactions}
MATRIX = FOLDER / {matrix}
{classes}

FAMILIES = {{{families}}}

# Each is a number, or a function of (source, target, world).
DURATIONS = {{{durations}}}


def model(side: int = 20, each: int = 10) -> Model:
    def setup(world: World) -> None:
        random = world.random
        for breed, family in FAMILIES.items():
            if breed == "patches":
                world.tile(family)
                continue
            for _ in range(each):
                at = (random.uniform(0, side), random.uniform(0, side))
                world.spawn(family, at=at, heading=random.uniform(-pi, pi))

    ioda = load_ioda(INTERACTIONS, MATRIX, FAMILIES, durations=DURATIONS)
    return Model(
        matrix=ioda.rows,
        updates=ioda.updates,
        setup=setup,
        space=Torus(side, side),
        measures={{{measures}}},
    )
'''


def scaffold(
    blocks: Blocks, entries: list[MatrixEntry], interactions: Path, matrix: Path, folder: Path
) -> str:
    """The text of a scenario that is to be saved in `folder`."""
    needed = methods_needed(entries, blocks)
    classes: dict[str, str] = {}
    for breed in needed:
        classes[breed] = _class_name(breed, [*_IMPORTED, *classes.values()])
    timed = {blocks[entry.interaction].name: "1.0" for entry in entries if not entry.update}
    counts = {
        "time_" if breed == "time" else breed: f"lambda world: world.count({name})"
        for breed, name in classes.items()
    }
    return _SCENARIO.format(
        perception=PERCEPTION,
        interactions=_path_to(interactions, folder),
        matrix=_path_to(matrix, folder),
        classes="".join(_class(classes[breed], breed, needed[breed]) for breed in needed),
        families=_items(classes, 0),
        durations=_items(timed, 0),
        measures=_items(counts, 8),
    )


def _class_name(breed: str, taken: list[str]) -> str:
    name = "".join(part.capitalize() for part in re.findall("[a-z0-9]+", breed))
    name = name if name[:1].isalpha() else f"Breed{name}"
    while name in taken or iskeyword(name) or name.isupper():  # The constants are in capitals.
        name += "Family"
    return name


def _class(name: str, breed: str, methods: Methods) -> str:
    text = f'\n\nclass {name}(Agent):\n    """The breed {breed}."""\n'
    for method, uses in methods.items():
        purposes = " ".join(dict.fromkeys(_PURPOSES[role] for _, role in uses))
        text += (
            f"\n    def {method}(self, other, world):\n"
            f'        """{purposes}"""\n'
            f'        raise NotImplementedError("Write {name}.{method}, '
            f'for {breed}::{uses[0][0].name}")\n'
        )
    return text


def _items(values: dict[str, str], indent: int) -> str:
    margin = "\n" + " " * indent
    items = "".join(f"{margin}    {_quoted(key)}: {value}," for key, value in values.items())
    return items and items + margin


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False) if text.isprintable() else repr(text)


def _path_to(file: Path, folder: Path) -> str:
    """Relative if they share a folder below the root, so that they can be moved together."""
    file, folder = file.parent.resolve() / file.name, folder.resolve()
    near = file.parts[:2] == folder.parts[:2]
    return _quoted((Path(os.path.relpath(file, folder)) if near else file).as_posix())
