"""The files that a sweep's runs read: names that hold no whole path, and digests."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from hashlib import file_digest, sha256
from pathlib import Path

Inputs = dict[str, str]  # By name, each file's digest or one of these two.
WRITTEN = "written"  # By the model, so it is no input.
CHANGED = "changed"  # By something else, during the run that read it.

# The name for whatever a run read where it could not be watched. It also begins the name of a
# file that is too far from the scenario to be found again.
UNKNOWN = "?"
_WORKING = "./"


def name_of(path: str, folder: str | None) -> str:
    """From the scenario's folder or else, after ./, from the working folder."""
    whole = Path(os.path.abspath(path))
    bases = [("", Path(folder))] if folder and os.path.isabs(path) else []
    for prefix, base in [*bases, (_WORKING, Path.cwd())]:
        with suppress(ValueError):  # It is on another drive.
            shared = Path(os.path.commonpath([base, whole]))
            # A way that leads through the root or through /home spells out the whole path.
            if len(shared.parts) > (1 if shared == base else 2):
                return prefix + Path(os.path.relpath(whole, base)).as_posix()
    return f"{UNKNOWN}{sha256(bytes(whole.parent)).hexdigest()[:8]}/{whole.name}"


def shown(name: str) -> str:
    return name.rpartition("/")[2] if name.startswith(UNKNOWN) else name.removeprefix(_WORKING)


def as_they_are(folder: str | None, names: Iterable[str]) -> Inputs:
    """Those of the named files that can be found."""
    paths = {
        name: name if name.startswith(_WORKING) else os.path.join(folder or "", name)
        for name in names
        if not name.startswith(UNKNOWN)
    }
    return {name: found for name, path in paths.items() if (found := digest(path))}


def changed(known: Inputs, seen: Inputs) -> list[str]:
    return [
        name
        for name, found in seen.items()
        if WRITTEN not in (found, known.get(name))
        and (found == CHANGED or found != known.get(name, found))
    ]


def digest(path: str) -> str | None:
    """None unless it is a file that can be read."""
    with suppress(OSError, ValueError):
        about = os.stat(path)
        if stat.S_ISREG(about.st_mode):
            times = about.st_mtime_ns, about.st_ctime_ns
            return _digest(os.path.abspath(path), about.st_ino, about.st_size, *times)
    return None


@lru_cache(maxsize=10_000)  # Speed: a large file is gone through once, and not for every run.
def _digest(path: str, *state: int) -> str:
    with open(path, "rb") as file:
        if path.endswith(".py"):  # A change of line endings is no change of code.
            return sha256(file.read().replace(b"\r\n", b"\n")).hexdigest()[:16]
        return file_digest(file, "sha256").hexdigest()[:16]
