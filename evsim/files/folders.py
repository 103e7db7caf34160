"""A folder for results. What is already there is never overwritten."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from evsim.files.writing import check_writable
from evsim.model.errors import EvsimError


def prepare_folder(folder: Path, names: Iterable[str]) -> None:
    """Make sure, before any time is spent, that files of these names can be written there."""
    if taken := [name for name in names if os.path.lexists(folder / name)]:
        raise EvsimError(
            f"{folder} already holds {', '.join(taken)}. Choose another folder, or delete that one."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        reason = "It is a file" if folder.is_file() else error.strerror
        raise EvsimError(f"Cannot use {folder} as a folder. {reason}.") from None


@contextmanager
def claiming(folder: Path | None, names: Sequence[str]) -> Iterator[None]:
    """`prepare_folder`, and while this lasts no other command is given these names there."""
    from filelock import FileLock, Timeout

    def remove_lock() -> None:
        with suppress(OSError):
            lock.unlink()

    with ExitStack() as held:
        if folder is not None:
            prepare_folder(folder, names)
            check_writable(lock := folder / f".{names[0]}.lock")
            try:
                # The system releases it when the process ends, however it ends.
                held.enter_context(FileLock(lock, timeout=0))
            except Timeout:
                raise EvsimError(
                    f"Another command is running with --out {folder} now. Choose another folder."
                ) from None
            except (NotImplementedError, OSError):
                pass  # A disk with no locks. The later run is then refused when it comes to write.
            held.callback(remove_lock)
            prepare_folder(folder, names)  # The lock's last holder may have just finished.
        yield
