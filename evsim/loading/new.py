"""A new scenario's file, copied from a template."""

import sys
from importlib.resources import files
from pathlib import Path

from evsim.files.writing import replacing
from evsim.model.errors import EvsimError

# Python looks in the current folder first, so a file of one of these names would be imported.
_TAKEN = {"evsim", "simpy", "numpy", "scipy", "matplotlib", "click", "rich"}
_TAKEN |= sys.stdlib_module_names
TEMPLATES = {"space": "template.py", "service": "service_template.py"}


def new_scenario(name: str, kind: str = "space") -> Path:
    stem = name[:-3] if name.lower().endswith(".py") else name
    if stem.rpartition("/")[2].strip() in ("", ".", ".."):
        raise EvsimError(f"{name!r} names no file. Try: evsim new meadow")
    path = Path(f"{stem}.py")
    if path.stem in _TAKEN:
        raise EvsimError(
            f"{path.name} would hide Python's module {path.stem}. Try: evsim new my_{path.stem}"
        )
    template = files(__package__).joinpath(TEMPLATES[kind]).read_bytes()
    with replacing(path, new=True) as temporary:
        temporary.write_bytes(template)
    return path
