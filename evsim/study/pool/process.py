"""One child process that runs calls for its parent, one at a time.

The pools of the standard library import the parent's script again, and cannot tell which task
killed a worker. This one has a pipe each way and nothing else in common with its parent.
"""

import ctypes
import io
import os
import pickle
import signal
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

from evsim.model.errors import EvsimError, ModelWarning
from evsim.pickling.pickler import dumps
from evsim.study.failure import Failure, attempt

_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_READY = b"evsim worker ready\n"
_PR_SET_PDEATHSIG = 1
_PRINTED, _RETURNED, _INTERRUPTED = range(3)


class Process:
    """Starts at the first call, and again after a call that killed it.

    Its hash seed decides the order in which a model loops over a set of names. Each time
    that it starts, it does its `first_task`.
    """

    def __init__(self, hash_seed: str = "0", first_task: bytes | None = None) -> None:
        self._hash_seed, self._first_task = hash_seed, first_task
        self._child: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._stopped = False

    def call(self, pickled: bytes) -> bytes:
        """The pickled outcome of a pickled function of no arguments."""
        for _ in range(2):  # The first death may not be the call's own doing.
            child = self._running()
            for kind, content in _exchange(child, pickled):
                if kind == _RETURNED:
                    return bytes(content)
                if kind == _INTERRUPTED:
                    raise KeyboardInterrupt
                print(content, end="")  # To wherever the parent has redirected its output.
            ending = _reap(child)
        return dumps(Failure.of(EvsimError(f"The run's process ended {ending}.")))

    def stop(self) -> None:
        """Kill it for good. Another thread may be in `call`, which then returns."""
        with self._lock:
            self._stopped = True
            if child := self._child:
                child.kill()

    def close(self) -> None:
        self.stop()
        if self._child:
            _reap(self._child)

    def _running(self) -> "subprocess.Popen[bytes]":
        if self._child and self._child.poll() is None:
            return self._child
        with self._lock:
            if self._stopped:
                raise EvsimError("The worker was stopped.")
            if self._child:
                _reap(self._child)
            child = self._child = subprocess.Popen(
                [sys.executable, "-c", _START, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**os.environ, "PYTHONHASHSEED": self._hash_seed},
                start_new_session=True,  # Ctrl-C is for the parent to handle.
            )
        if not any(line.endswith(_READY) for line in child.stdout or ()):
            raise EvsimError(f"A worker process could not start: it ended {_reap(child)}.")
        if self._first_task:
            next(_exchange(child, self._first_task), None)
        return child


def call(pickled: bytes) -> Any:
    """Call a pickled function in this process."""
    return quietly(lambda: pickle.loads(pickled)())


def quietly(function: Callable[[], Any]) -> Any:
    """Its value or a Failure. A run's warnings are left to whoever reads its result."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ModelWarning)
        return attempt(function)


def serve() -> None:
    """The child's whole life."""
    if sys.platform == "linux":  # `_listen` gets no turn while compiled code is stuck in a loop.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # The model must not reach the pipes, even from C.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    del sys.argv[1:]
    replies.write(_READY)
    replies.flush()
    inbox: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    sys.stdout = printed = _Printed(replies)
    while True:
        try:
            reply = _RETURNED, _pickled(call(inbox.get()))
        except KeyboardInterrupt:
            reply = _INTERRUPTED, b""
        printed.flush()
        _send(replies, reply)


class _Printed(io.StringIO):
    """Sends whole lines to the parent, so that those of several workers do not mix."""

    def __init__(self, replies: IO[bytes]) -> None:
        super().__init__()
        self._replies = replies

    def write(self, text: str) -> int:
        count = super().write(text)
        if text.endswith("\n"):
            self.flush()
        return count

    def flush(self) -> None:
        if text := self.getvalue():
            self.seek(0)
            self.truncate()
            _send(self._replies, (_PRINTED, text))


def _pickled(outcome: Any) -> bytes:
    pickled = attempt(lambda: dumps(outcome))
    return pickled if isinstance(pickled, bytes) else dumps(pickled)


def _listen(requests: IO[bytes], inbox: SimpleQueue[bytes]) -> None:
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)  # The pipe closes when the parent ends, however it ends.


def _exchange(child: "subprocess.Popen[bytes]", request: bytes) -> Iterator[tuple[int, Any]]:
    """The child's messages, until it dies."""
    assert child.stdin and child.stdout
    with suppress(OSError, EOFError, pickle.UnpicklingError):
        _send(child.stdin, request)
        while True:
            yield pickle.load(child.stdout)


def _send(pipe: IO[bytes], message: Any) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _reap(child: "subprocess.Popen[bytes]") -> str:
    """Wait for a process that is ending, and say how it ended."""
    with suppress(subprocess.TimeoutExpired):
        child.wait(timeout=2)
    child.kill()
    for pipe in filter(None, (child.stdin, child.stdout)):
        with suppress(OSError):
            pipe.close()
    status = child.wait()
    with suppress(ValueError):
        return f"on {signal.Signals(-status).name}"
    return f"with exit status {status}"
