"""What runs in a measuring process. Each kernel has one of its own, and the peers share one."""

import gc
import os
import sys
import time
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec

from benchmarks.peers import Answers, load

SOURCE, DEFAULT, COMPILED, OTHER = "source", "default", "compiled", "other checkout"
KERNELS = (SOURCE, DEFAULT, COMPILED, OTHER)
TURN = 0.25  # CPU seconds, or one run if that takes longer.
SEEDS = 1000  # Each round has this many to itself.


@dataclass
class Turn:
    """The CPU seconds of one run, and each seed's answers; or else why there are none."""

    seconds: float = 0.0
    answers: dict[int, Answers] = field(default_factory=dict)
    status: str = ""
    reason: str = ""


def choose_kernel(source: bool, checkout: str | None) -> None:
    """Must come before evsim is imported."""
    if source:
        os.environ["EVSIM_SOURCE"] = "1"
    sys.path.append(sys.path.pop(0))  # An installed evsim, which is built, goes before this clone.
    if checkout:
        sys.path.insert(0, checkout)


def is_built() -> bool:
    """Whether this process has the kernel that is compiled ahead of time."""
    from evsim.native import is_native

    return is_native()


def take_turn(name: str, version: str, round_: int) -> Turn:
    """Round 0 is a short run that only imports and compiles."""
    from evsim import ModelError

    try:
        return measure(name, version, round_)
    except Exception as error:
        refused = version == COMPILED and isinstance(error, ModelError)
        return Turn(status="refused" if refused else "failed", reason=repr(error))


def measure(name: str, version: str, round_: int) -> Turn:
    benchmark = load(name)
    peer = benchmark.peers.get(version)
    compiled = peer.compiled if peer else version == COMPILED
    package = peer.package if peer else "numba" if compiled else "evsim"
    if not find_spec(package):
        return Turn(status="missing", reason=f"{package} is not installed.")

    def run(seed: int, length: int) -> tuple[float, Answers]:
        prepare = partial(peer.prepare if peer else benchmark.prepare, seed, length)
        job = prepare() if peer else prepare(compiled)
        gc.collect()
        started = time.process_time()
        answers = job()
        return time.process_time() - started, answers

    if round_ == 0:
        run(0, benchmark.length // 4)
        gc.collect()
        gc.freeze()  # Or each version would pay for collections over every library's objects.
        return Turn()

    turn, started, spent = Turn(), time.process_time(), 0.0
    for seed in range(round_ * SEEDS, (round_ + 1) * SEEDS):
        seconds, turn.answers[seed] = run(seed, benchmark.length)
        spent += seconds
        if time.process_time() - started >= TURN:
            break
    turn.seconds = spent / len(turn.answers)
    # A compiled run that does not gain would take minutes at the greater length.
    if compiled and (longer := min(benchmark.longer, int(4 * TURN / turn.seconds))) > 1:
        turn.seconds = run(round_, benchmark.length * longer)[0] / longer
    return turn
