"""Functions of higher packages, for what notebooks, pickle and checkpoints need of the objects."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Provided:
    """Filled in by evsim/__init__.py, so that no package imports one above it."""

    model_html: Callable[..., str]
    result_html: Callable[..., str]
    statistics_html: Callable[..., str]
    series_figure: Callable[..., "Figure"]
    timeline_figure: Callable[..., "Figure"]
    graph_figure: Callable[..., "Figure"]
    comparison_html: Callable[..., str]
    comparison_figure: Callable[..., "Figure"]
    save_comparison: Callable[..., None]
    pathway_figure: Callable[..., "Figure"]
    write_chrome_trace: Callable[..., None]
    sweep_html: Callable[..., str]
    sweep_figure: Callable[..., "Figure"]
    save_sweep: Callable[..., None]
    divergence_html: Callable[..., str]
    divergence_figure: Callable[..., "Figure"]
    save_divergence: Callable[..., None]
    simulation_replay: Callable[..., Any]
    reduce_simulation: Callable[..., tuple[Any, ...]]
    called_by_old_code: Callable[..., bool]


def provide(**modules: str) -> None:
    """Say which module has each function. It is imported at the first call, as some load slowly."""
    for name, module in modules.items():
        setattr(Provided, name, _imported_when_called(f"{module}:{name}"))


def _imported_when_called(path: str) -> Callable[..., Any]:
    return lambda *arguments: resolve_name(path)(*arguments)
