"""The time to audit a million records, over the time for `csv.reader` to pass through them."""

import csv
import tempfile
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.compiled import peak_megabytes
from benchmarks.navigation import seconds
from evsim import Simulation
from evsim.auditing.layouts import REQUIRED
from evsim.auditing.overlaps import audit
from evsim.results.folder import write_run
from evsim.scenarios import sheep

RECORDS = 1_000_000
REPEATS = 3


def write_sheep(engine: str, path: Path) -> None:
    simulation = Simulation(sheep.model(), engine, every=100, trace=True)
    while len((result := simulation.result()).trace) < RECORDS:
        simulation.run(simulation.world.now + 10)
    write_run(path.parent, {}, result)


def write_log(
    rows: Callable[[], Iterable[Iterable[Any]]], path: Path, delimiter: str = ","
) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(REQUIRED)
        writer.writerows(rows())


def one_agent() -> Iterable[Iterable[Any]]:
    """Every record overlaps every other."""
    return (("Use", "exclusive", n % 1000 + 1, 0, n, RECORDS + n) for n in range(RECORDS))


def spreadsheet() -> Iterable[Iterable[Any]]:
    random = np.random.default_rng(0)
    for n, (a, b, kind) in enumerate(random.integers(0, [1000, 1000, 5], (RECORDS, 3)).tolist()):
        times = (f"{time:.2f}".replace(".", ",") for time in (n / 100, n / 100 + 20))
        yield (f"Act{kind}", "Exclusive", f"(turtle {a})", f"(turtle {b})", *times)


def three_targets() -> Iterable[Iterable[Any]]:
    """Nearly every `targets` cell is different."""
    random = np.random.default_rng(0)
    for n, (source, *targets) in enumerate(random.integers(0, 1000, (RECORDS, 4)).tolist()):
        yield ("Meet", "exclusive", source, " ".join(map(str, targets)), n / 100, n / 100 + 2)


def write_visits(header: str, events: bool, path: Path) -> None:
    """With timestamps, on one row for each visit or on two."""
    first = datetime(2024, 1, 1, tzinfo=UTC)
    with path.open("w", encoding="utf-8") as file:
        print(header, file=file)
        for n in range(RECORDS):
            names = f"{n // 5},Step {n % 5},Nurse {n % 50}"
            a, b = (first + timedelta(seconds=30 * n + later) for later in (0, 600))
            rows = f"{names},start,{a}\n{names},complete,{b}" if events else f"{names},{a},{b}"
            print(rows, file=file)


XES = "case:concept:name,concept:name,org:resource,{},time:timestamp"
CASES: dict[str, Callable[[Path], None]] = {
    "sheep, event": partial(write_sheep, "event"),
    "sheep, naive": partial(write_sheep, "naive"),
    "all in one agent": partial(write_log, one_agent),
    "NetLogo ids, decimal commas": partial(write_log, spreadsheet, delimiter=";"),
    "three targets each": partial(write_log, three_targets),
    "timestamps": partial(write_visits, XES.format("start_timestamp"), False),
    "timestamps, two rows each": partial(write_visits, XES.format("lifecycle:transition"), True),
}


def pass_through(path: Path, delimiter: str) -> None:
    with path.open(newline="", encoding="utf-8") as file:
        for _ in csv.reader(file, delimiter=delimiter):
            pass


def measure(name: str, path: Path) -> None:
    with path.open(encoding="utf-8") as file:
        delimiter = ";" if ";" in file.readline() else ","
    works = (partial(pass_through, path, delimiter), partial(audit, path))
    reading, auditing = np.min([[seconds(work) for work in works] for _ in range(REPEATS)], axis=0)
    found = audit(path)
    print(
        f"| {name} | {found.records:,} | {found.violations:,} | {reading:.2f} s | "
        f"{auditing:.2f} s | {auditing / reading:.1f} |",
        flush=True,
    )


def main() -> None:
    print(
        "| trace | records | violations | `csv.reader` | audit | ratio |\n|---|--:|--:|--:|--:|--:|"
    )
    for name, write in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, "trace.csv"))
            measure(name, path)
    print(f"Peak memory, with the simulations: {peak_megabytes():,.0f} MB")


if __name__ == "__main__":
    main()
