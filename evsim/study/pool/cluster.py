"""A Dask cluster as a pool of workers.

Each of Dask's threads hands its task to a child process, as a local pool does. So threads do not
share an interpreter, and a run that crashes takes no Dask worker with it.
"""

import logging
import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any, Self
from uuid import uuid4

from evsim.files.limits import MB
from evsim.model.errors import EvsimError
from evsim.study.failure import Failure
from evsim.study.pool.packing import pack
from evsim.study.pool.process import Process
from evsim.version import __version__

# In seconds: for the scheduler to answer, for a first worker, and for one after all have left.
CONNECTING, FIRST_WORKER, NEXT_WORKER = 5.0, 10.0, 60.0
_IDLE, _POLL = 3.0, 0.2  # Seconds that an unused process is kept, and between looks at a task.

# On Dask's workers only: each unused process, with its sweep's token and the timer that ends it.
_idle: dict[Process, tuple[str, threading.Timer]] = {}


class Cluster:
    """Has the `map` of Workers. Leaving it stops its tasks, and leaves the cluster running."""

    def __init__(self, address: str, first_task: bytes | None = None) -> None:
        self._address, self._token = address, uuid4().hex
        self._call = _entry_point()
        self._first_task = first_task
        self._running: dict[Any, int] = {}

    def __enter__(self) -> Self:
        try:
            from distributed import Client
            from distributed.comm.addressing import get_address_host_port
        except ImportError:
            raise EvsimError(
                "A sweep on a cluster needs Dask. Install evsim with its 'dask' extra: "
                'in a clone, run pip install ".[dask]".'
            ) from None
        connect: Any = Client
        try:
            get_address_host_port(self._address)  # A client with a malformed one hangs at exit.
            self._client = connect(self._address, timeout=CONNECTING, set_as_default=False)
        except (OSError, ValueError) as error:
            raise EvsimError(
                f"Cannot reach a Dask scheduler at {self._address!r} ({error}). "
                "'dask scheduler' prints its address, such as tcp://127.0.0.1:8786."
            ) from None
        try:
            with self._connected():
                self._threads(FIRST_WORKER)
                self._check_versions()
                if len(self._first_task or b"") > MB:  # Speed: each worker then fetches it once.
                    key = f"evsim-{self._token}"
                    self._first_task = self._client.submit(bytes, self._first_task, key=key)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        with suppress(Exception):  # The cluster may have gone.
            if self._client.status == "running":
                self._client.cancel(list(self._running))
        # A client that is trying to reconnect logs a long traceback as it closes.
        log = logging.getLogger("distributed.client")
        before, log.disabled = log.disabled, True
        try:
            self._client.close()
        finally:
            log.disabled = before

    def map(
        self, function: Callable[[Any], Any], tasks: Iterable[Any]
    ) -> Iterator[tuple[int, Any]]:
        from distributed import KilledWorker

        fetched: SimpleQueue[tuple[Any, bytes | BaseException]] = SimpleQueue()

        def fetch(future: Any) -> None:
            try:
                fetched.put((future, future.result()))
            except BaseException as error:
                fetched.put((future, error))

        def start_fetching(future: Any) -> None:
            # A result may be large, or lost with its worker and waiting for another to redo it.
            threading.Thread(target=fetch, args=(future,), daemon=True).start()

        waiting, room, counted = enumerate(tasks), 0, -1.0
        with self._connected():
            while True:
                if time.monotonic() - counted > 1:  # Workers come and go.
                    room, counted = 4 * self._threads(NEXT_WORKER), time.monotonic()
                for index, task in islice(waiting, max(room - len(self._running), 0)):
                    arguments = "work", self._token, pack(function, task), self._first_task
                    key = f"evsim-{uuid4().hex}"
                    future = self._client.submit(self._call, *arguments, key=key)
                    self._running[future] = index
                    future.add_done_callback(start_fetching)
                if not self._running:
                    return
                try:
                    future, answer = fetched.get(timeout=1)
                except Empty:
                    continue
                if isinstance(answer, KilledWorker):
                    outcome = Failure.of(EvsimError("Each Dask worker that took the run died."))
                elif isinstance(answer, BaseException):
                    raise answer
                else:
                    outcome = pickle.loads(answer)
                yield self._running.pop(future), outcome

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except EvsimError:
            raise
        except Exception as error:
            if not self._answers():
                raise EvsimError(f"Lost the Dask scheduler at {self._address}.") from None
            if type(error) is ImportError:  # From `visit`.
                raise EvsimError(str(error)) from None
            if isinstance(error, OSError | CancelledError):
                reason = Failure.of(error).text
                raise EvsimError(f"The Dask cluster at {self._address} failed: {reason}") from None
            raise

    def _answers(self) -> bool:
        with suppress(Exception):
            if self._client.status == "running":
                self._client.sync(self._client.scheduler.ncores, callback_timeout=CONNECTING)
                return True
        return False

    def _threads(self, patience: float) -> int:
        deadline = time.monotonic() + patience
        while not (count := sum(self._client.nthreads().values())):
            if time.monotonic() > deadline:
                raise EvsimError(
                    f"The Dask scheduler at {self._address} has had no workers for {patience:g} "
                    f"seconds. Start one: dask worker {self._address}"
                )
            time.sleep(0.1)
        return int(count)

    def _check_versions(self) -> None:
        # Python first: code pickled for another version can crash the process that loads it.
        found = self._client.get_versions()
        ours = "{}.{}".format(*sys.version_info)
        for name, versions in {"the scheduler": found["scheduler"], **found["workers"]}.items():
            theirs = ".".join(versions["host"]["python"].split(".")[:2])
            if theirs != ours:
                raise EvsimError(
                    f"This is Python {ours}, but {name} has Python {theirs}. "
                    "The whole cluster needs the same."
                )
        for name, answer in self._client.run(self._call, None, on_error="return").items():
            if isinstance(answer, ImportError):
                raise EvsimError(f"{answer} ({name})")


def _entry_point() -> Callable[..., Any]:
    """A function that Dask pickles whole, so that it loads where evsim is missing."""
    wanted, module = __version__, __name__

    def call(name: str | None, *arguments: Any) -> Any:
        from importlib import import_module

        advice = f"Install evsim {wanted} on every worker."
        try:
            found, there = import_module("evsim.version").__version__, import_module(module)
        except ImportError as error:
            raise ImportError(f"A Dask worker cannot import evsim: {error}. {advice}") from None
        if found != wanted:
            raise ImportError(f"A Dask worker has evsim {found}. {advice}")
        return name and getattr(there, name)(*arguments)

    return call


def work(token: str, pickled: bytes, first_task: bytes | None) -> bytes:
    """On a Dask worker: do one task."""
    from distributed import Reschedule, get_worker

    worker, process, done = get_worker(), _take(token, first_task), threading.Event()
    task = worker.state.tasks[worker.get_current_task()]
    stopped = threading.Event()

    def stop_if_cancelled() -> None:
        # The scheduler cancels the tasks of a client that has gone, however it went.
        while not done.wait(_POLL):
            if task.state == "cancelled":
                stopped.set()
                process.stop()

    watcher = threading.Thread(target=stop_if_cancelled, daemon=True)
    watcher.start()
    try:
        outcome = process.call(pickled)
    except KeyboardInterrupt:  # The model's own. Raised here, it would stop Dask's worker.
        outcome = pickle.dumps(Failure.of(EvsimError("The model raised KeyboardInterrupt.")))
    except Exception as error:
        process.close()
        if not stopped.is_set():
            reason = Failure.of(error).text
            raise EvsimError(f"The Dask worker at {worker.address} failed: {reason}") from None
    finally:
        done.set()
        watcher.join()
    if stopped.is_set():
        process.close()
        raise Reschedule  # Dask may have asked for the task again in the meantime.
    timer = threading.Timer(_IDLE, _close_if_idle, (process,))
    timer.daemon = True
    _idle[process] = token, timer
    timer.start()
    return outcome


def _take(token: str, first_task: bytes | None) -> Process:
    """A process serves one sweep only, since it keeps the modules that it has imported."""
    for process, (owner, timer) in _idle.copy().items():
        if owner == token and _idle.pop(process, None) is not None:
            timer.cancel()
            return process
    return Process(first_task=first_task)


def _close_if_idle(process: Process) -> None:
    if _idle.pop(process, None):
        process.close()
