"""Which files a task imports, reads and writes, seen from inside its worker process."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from types import FrameType
from typing import Any

from evsim.inspection.files import is_library
from evsim.study.pool.process import call
from evsim.study.sweep.inputs import CHANGED, UNKNOWN, WRITTEN, Inputs, digest, name_of

# After one of these, the task may have read something that raises no event.
_LISTINGS = {"os.listdir", "os.scandir"}
_OUTSIDE = {
    *("ctypes.dlopen", "socket.connect", "subprocess.Popen", "_winapi.CreateProcess"),
    *("os.fork", "os.posix_spawn", "os.spawn", "os.system", "_posixsubprocess.fork_exec"),
}
_EVENTS = frozenset({"open", "os.rename", "os.remove", *_LISTINGS, *_OUTSIDE})
# Packages that open a model's files through Python. Any other may do so in C.
_WATCHABLE = {
    *("evsim", "numpy", "scipy", "pandas", "dateutil", "pytz", "tzdata", "six", "networkx"),
    *("shapely", "pyproj", "certifi", "PIL", "numba", "llvmlite", "platformdirs", "yaml"),
    *("simpy", "sortedcontainers", "cloudpickle", "tblib", "packaging", "typing_extensions"),
    *("matplotlib", "mpl_toolkits", "cycler", "fontTools", "kiwisolver", "pyparsing", "contourpy"),
    *("charset_normalizer", "defusedxml", "colorama", "threadpoolctl", "tqdm", "rich", "click"),
}
# Modules that read files for their own purposes, such as a traceback's lines or a cache.
_HOUSEKEEPERS = (
    *("linecache", "importlib.metadata", "numba", "matplotlib.font"),
    *("evsim.compiled", "evsim.inspection.files"),
)
_SYSTEM = ("/proc/", "/sys/", "/etc/", "/usr/share/", "/usr/lib/")
_LAG = 0.02  # Seconds by which a file's time may be behind the clock.


def watched(folder: str | None, pickled: bytes) -> tuple[Any, Inputs]:
    """The outcome of a pickled function, and its inputs. Loading it may import some already."""
    return _watcher(folder).call(pickled)


@cache  # An audit hook stays for as long as its process.
def _watcher(folder: str | None) -> "_Watcher":
    return _Watcher(folder)


class _Watcher:
    def __init__(self, folder: str | None) -> None:
        self._folder = folder
        self._watching = False
        self._names: dict[str, str] = {}  # These four go by whole path.
        self._read: dict[str, str | None] = {}
        self._written: set[str] = set()
        self._recent: set[str] = set()  # Changed after the task began, and before it read them.
        self._began = 0.0
        self._unknown = False
        self._modules = set(sys.modules)
        self._keeps_modules = False
        self._kept: Inputs = {}
        self._watch_databases()

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            # Speed: this is also called for every id(), so it does one test first.
            if event in _EVENTS and self._watching:
                self._notice(event, arguments)

        sys.addaudithook(hook)

    def call(self, pickled: bytes) -> tuple[Any, Inputs]:
        self._names, self._read, self._written, self._recent = {}, {}, set(), set()
        self._began, self._unknown = time.time() - _LAG, UNKNOWN in self._kept
        self._watching = True
        outcome = call(pickled)
        self._watching = False
        self._notice_modules()
        inputs = self._kept | self._inputs()
        if self._keeps_modules:  # They may hold on to what was read, for later tasks to use.
            self._kept = {name: found for name, found in inputs.items() if found != WRITTEN}
        return outcome, inputs

    def _inputs(self) -> Inputs:
        inputs = {UNKNOWN: UNKNOWN} if self._unknown else {}
        for path, name in self._names.items():
            made = self._unknown and path in self._recent  # As by a program that the model ran.
            if (before := self._read.get(path)) and before == digest(path) and not made:
                inputs[name] = before
            elif made or path in self._written:
                if os.path.isfile(path):
                    inputs[name] = WRITTEN
            elif before:
                inputs[name] = CHANGED
        return inputs

    def _notice(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            path, _, flags = arguments
            writes = bool(flags & (os.O_WRONLY | os.O_RDWR))
            self._opened(path, not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL), writes)
        elif event in ("os.rename", "os.remove"):
            for path in arguments[: 2 if event == "os.rename" else 1]:
                self._opened(path, reads=False, writes=True)
        elif not self._unknown:
            others = ("importlib", "shutil") if event in _LISTINGS else ()
            self._unknown = not _is_housekeeping(*others)

    def _opened(self, given: Any, reads: bool, writes: bool) -> None:
        if isinstance(given, int):
            return
        path = os.path.realpath(given := os.fsdecode(given))
        if path not in self._names:
            if path.startswith(_SYSTEM) or is_library(path) or _is_housekeeping():
                return
            if _holds_bytecode(path):
                if reads and path.endswith(".pyc"):
                    # Python then reads the source, which is what gets edited.
                    raise FileNotFoundError(given)
                return
            self._names[path] = name_of(given, self._folder)
            self._read[path] = digest(path) if reads else None
            with suppress(OSError):
                if self._began <= os.stat(path).st_ctime <= time.time():
                    self._recent.add(path)
        if writes:
            self._written.add(path)

    def _notice_modules(self) -> None:
        for name in sys.modules.keys() - self._modules:
            self._modules.add(name)
            file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
            top = name.partition(".")[0]
            if not file or top in _WATCHABLE or top in sys.stdlib_module_names:
                continue
            if not is_library(file):
                self._keeps_modules = True
                if not file.endswith(".py"):
                    self._opened(file, reads=True, writes=False)
                    self._unknown = True
            elif not top.startswith("_"):  # Such a one is a part of another package.
                self._keeps_modules = self._unknown = True

    def _watch_databases(self) -> None:
        """SQLite opens its files in C, and the event for that does not say whether it writes."""
        with suppress(ImportError):
            import sqlite3

            plain: Callable[..., sqlite3.Connection] = sqlite3.connect
            changes = {sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE}

            def connect(*arguments: Any, **options: Any) -> sqlite3.Connection:
                connection = plain(*arguments, **options)
                path = sqlite3.Cursor(connection).execute("PRAGMA database_list").fetchone()[2]

                def authorize(action: int, *details: str | None) -> int:
                    if action == sqlite3.SQLITE_ATTACH:
                        self._unknown = True
                    elif action in changes and details[2] == "main" and path:
                        self._opened(path, reads=False, writes=True)
                    return sqlite3.SQLITE_OK

                if path:
                    self._opened(path, reads=True, writes=False)
                    self._unknown |= os.path.exists(f"{path}-wal")  # It holds the latest changes.
                connection.set_authorizer(authorize)
                return connection

            vars(sqlite3)["connect"] = vars(sqlite3.dbapi2)["connect"] = connect


def _holds_bytecode(path: str) -> bool:
    if sys.pycache_prefix and path.startswith(os.path.realpath(sys.pycache_prefix) + os.sep):
        return ".pyc" in os.path.basename(path)
    return os.path.basename(os.path.dirname(path)) == "__pycache__"


def _is_housekeeping(*others: str) -> bool:
    """Whether a library is acting for itself, as while it is imported, and not for the model."""
    frame: FrameType | None = sys._getframe()
    while frame and is_library(frame.f_code.co_filename):
        module = str(frame.f_globals.get("__name__"))
        if frame.f_code.co_name == "<module>" or module.startswith(_HOUSEKEEPERS + others):
            return True
        frame = frame.f_back
    return False
