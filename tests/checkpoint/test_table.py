"""No rename can change a saved run in silence, and no file names what may be renamed."""

import io
import os
import pickletools
import re
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

import evsim
from evsim import EvsimError, save_checkpoint
from evsim.checkpoint import schema
from evsim.checkpoint.table import TABLE
from tests.store.stored_cases import CASES, STORED
from tests.tiny import A, simulate

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")

WITH_FIELDS = [entry for entry in TABLE if entry.fields or entry.optional]


def test_each_entry_names_what_exists_once():
    assert len({e.tag for e in TABLE}) == len({e.place for e in TABLE}) == len(TABLE)
    for entry in TABLE:
        found = schema.tagged(entry.tag)
        assert schema.entry_of(found) is entry
        if isinstance(found, type):
            layout = schema.Layout(found)
            assert len(layout.fields) == len(layout.attributes), entry.tag


@pytest.mark.parametrize("entry", WITH_FIELDS, ids=lambda entry: entry.tag)
def test_a_field_that_is_renamed_without_its_entry_is_an_error(entry, monkeypatch):
    """The entry then names an attribute that the class does not have, as here."""
    cls = schema.tagged(entry.tag)
    for kind in ("fields", "optional"):
        words = getattr(entry, kind).split()
        for at, word in enumerate(words):
            stale = [*words[:at], f"{word.partition('=')[0]}=as_it_was_called", *words[at + 1 :]]
            monkeypatch.setitem(
                schema._BY_PLACE, entry.place, replace(entry, **{kind: " ".join(stale)})
            )
            with pytest.raises(EvsimError, match="has no attribute as_it_was_called"):
                schema.Layout(cls)


@pytest.mark.parametrize("entry", [e for e in TABLE if e.fields], ids=lambda entry: entry.tag)
def test_a_field_that_is_unknown_or_missing_is_an_error(entry):
    layout = schema.Layout(schema.tagged(entry.tag))
    fields = tuple(sorted(layout.required))
    held = layout.join((fields, [0] * len(fields), {}))
    assert layout.split(held)[0] == fields
    with pytest.raises(EvsimError, match="has no field 'other.field'"):
        layout.join(((*fields, "other.field"), [0] * (len(fields) + 1), {}))
    for at, field in enumerate(fields):
        with pytest.raises(EvsimError, match=f"lacks the field '{field}'"):
            layout.join((fields[:at] + fields[at + 1 :], [0] * (len(fields) - 1), {}))
        with pytest.raises(EvsimError, match=f"lacks the field '{field}'"):
            layout.split({k: v for k, v in held.items() if k != layout.attributes[field]})
    if not layout.extensible:
        with pytest.raises(EvsimError, match="added is not a stored field"):
            layout.split(held | {"added": 0})


@pytest.mark.parametrize("with_its_entry", [False, True])
@pytest.mark.slow
def test_renaming_a_bodys_attribute_in_the_source(with_its_entry, tmp_path):
    package = Path(evsim.__file__).parent
    shutil.copytree(package, tmp_path / "evsim", ignore=shutil.ignore_patterns("__pycache__"))
    renamed = [*(tmp_path / "evsim" / "bodies").rglob("*.py")]
    renamed += [tmp_path / "evsim" / "checkpoint" / "table" / "bodies.py"] * with_its_entry
    for path in renamed:
        path.write_text(re.sub(r"\b_evsim_row\b", "_evsim_place", path.read_text("utf-8")), "utf-8")
    script = (
        "import evsim, sys; print(evsim.load_checkpoint(sys.argv[1], trust=True).run(4).series)"
    )
    stored = STORED / "checkpoint-2" / "boxes.ckpt"
    done = subprocess.run(
        [sys.executable, "-c", script, stored],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": ""},
        capture_output=True,
        text=True,
    )
    if with_its_entry:
        assert done.stdout == f"{evsim.load_checkpoint(stored, trust=True).run(4).series}\n"
    else:
        assert "Body has no attribute _evsim_row" in done.stderr and done.returncode


def test_an_internal_object_is_refused_by_name(file):
    simulation = simulate([], lambda world: world.spawn(A, n=world._evsim.updates))
    with pytest.raises(EvsimError, match="Updates, which is internal to evsim"):
        save_checkpoint(simulation, file)


def contents(path):
    """The texts in a file's pickles, and the names that they import."""
    stream = io.BytesIO(data := zipfile.Path(path, "state.pickle").read_bytes())
    memo, recent, texts, imported = [], [None, None], set(), set()
    while stream.tell() < len(data):
        for operation, value, _ in pickletools.genops(stream):
            if operation.name == "MEMOIZE":
                memo.append(recent[-1])
            elif operation.name != "FRAME":
                if operation.name == "STACK_GLOBAL":
                    imported.add(".".join(recent))
                recent = [recent[-1], memo[value] if operation.name.endswith("BINGET") else value]
                texts.update([value] if isinstance(value, str) else [])
    return texts, imported


@pytest.mark.parametrize(
    "case", [case for case in CASES if "compiled" not in case.options], ids=lambda case: case.name
)
@pytest.mark.slow
def test_a_file_holds_no_bytecode_no_folder_and_no_private_name(case, file):
    (simulation := case.build()).run(case.saved)
    save_checkpoint(simulation, file)
    texts, imported = contents(file)
    libraries = ("evsim", "cloudpickle", "marshal")
    assert not [name for name in imported if name.startswith(libraries)]
    assert not [n for n in imported if n.startswith(("numpy", "scipy", "shapely")) and "._" in n]
    assert not [text for text in texts if str(Path(evsim.__file__).parents[1]) in text]
    # These models have no private names, so one among an agent's own would be a layer's.
    for agent in simulation.world.agents(evsim.Agent):
        layout = schema.layout_of(type(agent))
        assert not [name for name in layout.split(layout.held_by(agent))[2] if name[0] == "_"]
