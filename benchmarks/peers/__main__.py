"""Time evsim against other simulators, and check that each pair computes the same thing.

The versions take turns, so that a slow moment of the machine falls on all of them. A ratio is the
peer's CPU time over evsim's, as a median of the rounds: above 1, evsim is faster. The exit status
is 1 if answers disagree or a version fails. With no MODEL, all but `flock` run.
"""

import platform
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack
from importlib.metadata import version as version_of
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import click

from benchmarks.peers import MODELS, Answers, load
from benchmarks.peers.agreement import estimate
from benchmarks.peers.worker import (
    COMPILED,
    DEFAULT,
    KERNELS,
    OTHER,
    SOURCE,
    Turn,
    choose_kernel,
    is_built,
    take_turn,
)

PEERS = "peers"
COLUMNS = (SOURCE, DEFAULT, COMPILED)
Turns = dict[str, list[Turn]]  # One model's, by version. A version stops at a turn with a status.


def measure(
    names: list[str], workers: dict[str, Executor], rounds: int, only: tuple[str, ...]
) -> dict[str, Turns]:
    def worker(version: str) -> Executor:
        return workers.get(version, workers[PEERS])

    def versions(name: str) -> list[str]:
        peers = list(load(name).peers)
        if name == "sheep" and OTHER in workers:
            peers.append(OTHER)
        return [*COLUMNS, *(p for p in peers if not only or p in only or p == OTHER)]

    click.echo("Importing and compiling", err=True)
    warm_ups = {
        name: {v: worker(v).submit(take_turn, name, v, 0) for v in versions(name)} for name in names
    }
    results = {
        name: {v: [job.result()] if job.result().status else [] for v, job in jobs.items()}
        for name, jobs in warm_ups.items()
    }
    for name, turns in results.items():
        click.echo(f"Timing {name}", err=True)
        for round_ in range(1, rounds + 1):
            for version, taken in turns.items():
                if not status(taken):
                    taken.append(worker(version).submit(take_turn, name, version, round_).result())
    return results


def status(turns: list[Turn]) -> str:
    return turns[-1].status if turns else ""


def ratio(theirs: list[Turn], ours: list[Turn]) -> str:
    if absent := status(theirs) or status(ours):
        return absent
    value = median(a.seconds / b.seconds for a, b in zip(theirs, ours, strict=True))
    return f"{value:,.{0 if value >= 10 else 1 if value >= 2 else 2 if value >= 0.1 else 3}f}"


def print_table(header: list[str], left: int, rows: Iterable[list[str]]) -> None:
    """The first `left` columns are text, and the rest are numbers."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * left}{'--:|' * (len(header) - left)}")
    for row in rows:
        print(f"| {' | '.join(row)} |")


def print_speeds(results: dict[str, Turns]) -> None:
    rows = []
    for name, turns in results.items():
        for peer, theirs in turns.items():
            if peer not in COLUMNS:
                time = status(theirs) or f"{1000 * median(t.seconds for t in theirs):,.1f}"
                rows.append([load(name).title, peer, time])
                rows[-1] += [ratio(theirs, turns[column]) for column in COLUMNS]
    print_table(["model", "peer", "its ms", *COLUMNS], 2, rows)


def check_answers(results: dict[str, Turns]) -> list[str]:
    """Prints the answers, and returns the disagreements."""
    rows, faults = [], []
    for name, turns in results.items():
        title = load(name).title
        runs: dict[str, dict[int, Answers]] = defaultdict(dict)
        for version, taken in turns.items():
            side = "evsim" if version in COLUMNS else version
            for seed, answers in (pair for turn in taken for pair in turn.answers.items()):
                if runs[side].setdefault(seed, answers) != answers:
                    faults.append(f"{title}: {version} differs from {SOURCE} with seed {seed}.")
        runs.pop(OTHER, None)
        for output in next(iter(runs["evsim"].values()), {}):
            estimates = estimate(
                {side: [x for a in runs[side].values() for x in a[output]] for side in runs}
            )
            ours = estimates.pop("evsim")
            for peer, theirs in estimates.items():
                rows.append([title, output, peer, str(theirs), str(ours)])
                if not ours.agrees_with(theirs):
                    faults.append(f"{title}: the {output} is {ours}, but {theirs} in {peer}.")
    print_table(["model", "answer", "peer", "the peer's", "evsim's"], 3, rows)
    return faults


def print_versions(results: dict[str, Turns], built: bool, rounds: int) -> None:
    packages = {
        peer.package
        for name, turns in results.items()
        for version, peer in load(name).peers.items()
        if version in turns and status(turns[version]) != "missing"
    }
    used = "".join(f", {package} {version_of(package)}" for package in sorted(packages))
    kernel = "compiled ahead of time" if built else "not built, so it is the source too"
    print(f"Python {platform.python_version()}{used}; {rounds} rounds.")
    print(f"The default kernel is {kernel}.")


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(MODELS)))
@click.option("--rounds", default=4, type=click.IntRange(min=1), show_default=True)
@click.option("--peer", "only", multiple=True, help="Leave out the other peers. May be repeated.")
@click.option(
    "--against",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    help="Another checkout of evsim, whose plain source is a peer on sheep.",
)
def main(names: tuple[str, ...], rounds: int, only: tuple[str, ...], against: str | None) -> None:
    chosen = list(dict.fromkeys(names)) or [name for name in MODELS if name != "flock"]
    if against and not (Path(against, "evsim", "__init__.py").exists() and "sheep" in chosen):
        raise click.UsageError("--against needs the top folder of a checkout, and the model sheep.")
    known = sorted({peer for name in chosen for peer in load(name).peers})
    if unknown := set(only).difference(known):
        raise click.UsageError(f"{unknown.pop()!r} is not one of these models' peers: {known}.")

    with ExitStack() as stack:

        def start(name: str) -> Executor:
            kernel = (name in (SOURCE, OTHER), against if name == OTHER else None)
            pool = ProcessPoolExecutor(1, get_context("spawn"), choose_kernel, kernel)
            stack.callback(pool.shutdown, cancel_futures=True)
            return pool

        workers = {name: start(name) for name in (*(KERNELS if against else COLUMNS), PEERS)}
        results = measure(chosen, workers, rounds, only)
        print_versions(results, workers[DEFAULT].submit(is_built).result(), rounds)

    print_speeds(results)
    faults = check_answers(results)
    print()
    for name, turns in results.items():
        for version, taken in turns.items():
            if status(taken):
                note = f"{load(name).title}, {version}: {status(taken)}. {taken[-1].reason}"
                if status(taken) == "failed":
                    faults.append(note)
                else:
                    print(f"- {note}")
    if faults:
        raise click.ClickException("\n".join(faults))


if __name__ == "__main__":
    main()
