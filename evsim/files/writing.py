"""Writing a file so that no reader ever sees half of it."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PRIVATE = 0o600


@contextmanager
def swapped_in(path: Path, private: bool = False, new: bool = False) -> Iterator[Path]:
    """A file to write, which then takes the place of `path` in one step, or else is deleted.

    It gets the permissions of the file that it replaces, unless it is `private` to its owner.
    If it must be `new`, a name that is taken raises FileExistsError.
    """
    # Not the process id: machines that share a folder can have the same one.
    temporary = path.with_name(f".{path.name[:40]}.{os.urandom(4).hex()}.tmp")
    old = path.stat() if path.is_file() and not private else None
    temporary.touch(PRIVATE if old or private else 0o666, exist_ok=False)
    unfinished = [temporary]
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        if old:
            _copy_permissions(old, temporary)
        if new:
            path.touch(PRIVATE, exist_ok=False)  # Of two writers, only one gets past this.
            unfinished.append(path)
        temporary.replace(path)
        unfinished.clear()
    finally:
        for leftover in unfinished:
            leftover.unlink(missing_ok=True)


def _copy_permissions(old: os.stat_result, path: Path) -> None:
    mode, made = old.st_mode & 0o777, path.stat()
    if made.st_gid != old.st_gid:
        try:
            os.chown(path, -1, old.st_gid)
        except OSError:
            mode &= ~stat.S_IRWXG  # They were meant for another group.
    if made.st_mode & 0o777 != mode:
        path.chmod(mode)
