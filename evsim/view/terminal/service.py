"""A run's statistics as tables: the service report."""

from collections.abc import Collection
from typing import NamedTuple

from rich.console import Console

from evsim.engine.output.statistics import Statistics
from evsim.view.terminal.tables import as_figure, plain_table

_FIGURES = ("count", "mean", "sd", "p50", "p90", "p95", "p99", "max")


class Cells(NamedTuple):
    corner: str
    headers: tuple[str, ...]
    rows: dict[str, list[str]]


def show_service(console: Console, statistics: Statistics | str, queued: Collection[str]) -> None:
    """For the interactions that have queues, and for what the model observed."""
    if isinstance(statistics, str):
        if queued:
            console.print(f"There is no service report. {statistics}", soft_wrap=True)
        return
    tables = service_cells(statistics, queued)
    if tables or queued:
        title = "Service report" if queued else "Observed values"
        console.print(f"{title}: {window_of(statistics)}", style="bold", soft_wrap=True)
    for corner, headers, rows in tables:
        table = plain_table(corner, *headers, right=len(headers))
        for name, cells in rows.items():
            table.add_row(name, *cells)
        console.print(table)
    for note in statistics.notes if queued else ():
        console.print(note, soft_wrap=True)


def window_of(statistics: Statistics) -> str:
    warmup, until = f"{statistics.warmup:.12g}", f"{statistics.until:.12g}"
    if statistics.warmup > statistics.until:
        return f"nothing counts yet, as the warm-up lasts until time {warmup}"
    return f"from time {warmup} to {until}, {'after a' if statistics.warmup else 'with no'} warm-up"


def service_cells(statistics: Statistics, chosen: Collection[str] | None = None) -> list[Cells]:
    """Of the `chosen` interactions, or of all. With none, it leaves out the families too."""
    span = statistics.until - statistics.warmup
    interactions, families = _having(statistics, "done"), _having(statistics, "utilisation")
    shown = [name for name in interactions if chosen is None or name in chosen]
    hidden = {f"{name}.{of}" for name in {*interactions} - {*shown} for of in ("wait", "stay")}
    hidden |= {
        f"{name}.lifetime"
        for name in families
        if not (statistics[f"{name}.lifetime.count"] and (chosen is None or shown))
    }

    def cells(name: str, *figures: str) -> list[str]:
        return [as_figure(statistics[f"{name}.{figure}"]) for figure in figures]

    def service(name: str) -> list[str]:
        throughput = (statistics[f"{name}.done"] or 0) / span if span else None
        rest = cells(name, "expired", "waiting", "queue.mean", "queue.max")
        return [*cells(name, "done"), as_figure(throughput), *rest]

    def family(name: str) -> list[str]:
        use = statistics[f"{name}.utilisation"]
        return [*cells(name, "count.mean"), "-" if use is None else f"{use:.1%}"]

    if span < 0:
        return []
    tallied = [name for name in _having(statistics, "p99") if name not in hidden]
    tables = [
        Cells(
            "interaction",
            ("done", "throughput", "expired", "waiting", "mean queue", "max queue"),
            {name: service(name) for name in shown},
        ),
        Cells("statistic", _FIGURES, {name: cells(name, *_FIGURES) for name in tallied}),
        Cells(
            "family",
            ("mean count", "utilisation"),
            {name: family(name) for name in families if chosen is None or shown},
        ),
    ]
    return [table for table in tables if table.rows]


def _having(statistics: Statistics, figure: str) -> list[str]:
    return [name.rpartition(".")[0] for name in statistics if name.endswith(f".{figure}")]
