import os
import signal
import subprocess
import sys
import threading
import time
import traceback
from contextlib import redirect_stdout, suppress

import pytest

from evsim import EvsimError, Simulation
from evsim.scenarios import sheep
from evsim.study.failure import Failure
from evsim.study.pool.workers import Workers

SCRIPT = """
import os, sys
from evsim.study.pool.workers import Workers
def forever(task):
    print(os.getpid(), flush=True)
    while True:  # On Linux, even a worker that never lets another thread run must end.
        sum(range(10**15 if sys.platform == "linux" else 10))
with Workers(2) as pool:
    list(pool.map(forever, range(4)))
"""


@pytest.fixture(scope="module")
def two():
    with Workers(2) as pool:
        yield pool


@pytest.fixture(params=[1, 2])
def pool(request, two):
    return two if request.param == 2 else Workers(1)


def outcomes(pool, function, tasks):
    return [outcome for _, outcome in sorted(pool.map(function, tasks))]


def test_runs_equal_direct_ones(pool):
    model = sheep.model(side=8, sheep=10)
    direct = [Simulation(model, seed=seed).run(5).series for seed in range(4)]
    assert outcomes(pool, lambda s: Simulation(model, seed=s).run(5).series, range(4)) == direct


def test_one_worker_is_this_process_and_takes_what_cannot_be_sent(two):
    lock = threading.Lock()
    assert outcomes(Workers(1), lambda _: lock and os.getpid(), [0]) == [os.getpid()]
    with pytest.raises(EvsimError, match="cannot be sent.*lock"):
        outcomes(two, lambda _: lock, [0])


def test_a_task_cannot_change_a_later_one(pool):
    seen = []
    assert outcomes(pool, lambda task: seen.append(task) or len(seen), range(5)) == [1] * 5


def test_an_error_keeps_its_notes_and_its_line(pool):
    class Odd(Exception):
        def __init__(self, a, b):
            super().__init__(f"{a}\nand {b}")

    def work(task):
        error = [KeyError("k"), Odd(1, object()), SystemExit(3)][task]
        error.add_note("Raised here.")
        raise error

    failures = outcomes(pool, work, range(3))
    assert [failure.text for failure in failures] == [
        "KeyError: 'k' (Raised here)",
        "Odd: 1 and <object object> (Raised here)",
        "The model called sys.exit(3).",
    ]
    assert isinstance(failures[0].error, KeyError)
    assert failures[1].error.__notes__ == ["Raised here."]
    for failure in failures:
        last = traceback.extract_tb(failure.error.__traceback__)[-1]
        assert (last.filename, last.line) == (__file__, "raise error")


def test_a_crash_fails_only_its_own_task(two):
    first, crash, *rest = outcomes(two, lambda task: os._exit(7) if task == 1 else task, range(5))
    assert [first, *rest] == [0, 2, 3, 4]
    assert isinstance(crash, Failure)
    assert crash.text == "The run's process ended with exit status 7."


def test_prints_follow_the_parents_stdout(pool, capfd):
    with redirect_stdout(sys.stderr):
        outcomes(pool, lambda task: print("task", task), range(3))
    out, err = capfd.readouterr()
    assert (out, sorted(err.splitlines())) == ("", ["task 0", "task 1", "task 2"])


def test_a_map_that_was_left_does_not_leak_into_the_next(two):
    assert next(two.map(time.sleep, [60, 0])) == (1, None)
    assert outcomes(two, abs, [-1, -2]) == [1, 2]


@pytest.mark.skipif(os.name != "posix", reason="It needs POSIX signals.")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
@pytest.mark.slow
def test_workers_end_with_a_script_that_has_no_main_guard(stop, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "-u", tmp_path / "script.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as parent:
        children = [int(parent.stdout.readline()) for _ in range(2)]
        try:
            parent.send_signal(signal.Signals[stop])
            parent.communicate(timeout=20)  # The workers hold stderr open while they live.
        except subprocess.TimeoutExpired:
            for pid in (parent.pid, *children):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            raise
    assert parent.returncode == -signal.Signals[stop]
