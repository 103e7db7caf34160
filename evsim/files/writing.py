"""Writing a file so that no reader ever sees half of it."""

import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from evsim.model.errors import EvsimError

PRIVATE = 0o600
# A file's name may hold a byte that is no letter, and must not cost the results that mention it.
UTF_8: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace"}


@contextmanager
def replacing(
    path: Path, *, follow_link: bool = False, private: bool = False, new: bool = False
) -> Iterator[Path]:
    """The way to write a file: `swapped_in`, with a failure that names `path`.

    A link in a folder from someone else could point at any file, so a link is refused.
    `follow_link` is for a path that the user typed, once the caller has seen that the file there
    is an earlier one of the same kind. Nobody can see that of a missing file or an empty one.
    """
    try:
        check_writable(path, follow_link)
        target = Path(os.path.realpath(path)) if follow_link else path
        with swapped_in(target, private, new) as temporary:
            yield temporary
    except FileExistsError:
        raise EvsimError(f"{path} already exists. Choose another name.") from None
    except OSError as error:
        raise EvsimError(f"Cannot write {path}. {error.strerror or error}.") from None


def check_writable(path: Path, follow_link: bool = False) -> None:
    """Refuse what `replacing` would, so that a command can do so before it spends any time."""
    if path.exists() and not path.is_file():
        kind = "a folder" if path.is_dir() else "a device or a pipe"
        raise EvsimError(f"Cannot write {path}. It is {kind}, not a file.")
    if path.is_symlink() and not (follow_link and path.exists() and path.stat().st_size):
        other = ", or name the file itself" if follow_link else ""
        raise EvsimError(f"Cannot write {path}. It is a link: delete it{other}.")


@contextmanager
def new_files(stem: str, *suffixes: str) -> Iterator[list[Path]]:
    """Unused names in the current folder, numbered if need be.

    They are made as empty files, so that a command that runs beside this one takes others.
    """
    for n in count(1):
        paths = [Path(f"{stem}{f'-{n}' if n > 1 else ''}{suffix}") for suffix in suffixes]
        with ExitStack() as made:
            try:
                for path in paths:
                    path.touch(exist_ok=False)
                    made.callback(_remove_if_empty, path)
            except FileExistsError:
                continue
            except OSError as error:
                raise EvsimError(f"Cannot write {path}. {error.strerror}.") from None
            yield paths
            return


def _remove_if_empty(path: Path) -> None:
    if not path.stat().st_size:
        path.unlink()


def write_text(path: Path, text: str, *, follow_link: bool = False, new: bool = False) -> None:
    with replacing(path, follow_link=follow_link, new=new) as temporary:
        temporary.write_text(text, **UTF_8)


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
