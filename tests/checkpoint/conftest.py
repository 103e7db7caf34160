import sys
from importlib import import_module
from textwrap import dedent

import pytest

from evsim import load_checkpoint, save_checkpoint


@pytest.fixture
def file(tmp_path):
    return tmp_path / "saved.ckpt"


@pytest.fixture
def reload(file):
    def save_and_load(simulation, **changes):
        file.unlink(missing_ok=True)
        save_checkpoint(simulation, file)
        return load_checkpoint(file, **changes)

    return save_and_load


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Writes a module and imports it afresh. With no text, forgets it and deletes its file."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    names = set()

    def write(text=None, name="farm"):
        sys.modules.pop(name, None)
        sys.path_importer_cache.pop(str(tmp_path), None)
        if text is None:
            return (tmp_path / f"{name}.py").unlink()
        names.add(name)
        (tmp_path / f"{name}.py").write_text(dedent(text), encoding="utf-8")
        return import_module(name)

    yield write
    for name in names:
        sys.modules.pop(name, None)
