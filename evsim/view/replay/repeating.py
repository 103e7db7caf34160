"""Running a folder's scenario again, for the positions, fields and candidates that it lacks.

A folder may come from anybody, so it chooses no code to run and no file to open.
"""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

from evsim.engine.output.result import Result
from evsim.files.formats import as_plain, as_text, to_json
from evsim.files.privacy import values_without_folders
from evsim.loading.parameters import REQUIRED, Parameter, parse_settings
from evsim.loading.scenario import Scenario, bundled, load_scenario
from evsim.model.errors import EvsimError
from evsim.simulation import Simulation
from evsim.study.failure import error_for_others
from evsim.view.replay import document
from evsim.view.replay.folder_check import FolderCheck, NotRepeatable

KEYED_FORMAT = 3  # The first run folder whose seed gives the numbers that it gives today.
FACTOR = 10  # How far from its default a number may be, in a scenario that is run unasked.
_LIKE_A_FILE = re.compile(r"[/\\~]|\.[A-Za-z]\w*$")


def find_scenario(
    run: Mapping[str, Any], named: str | None, settings: Sequence[str]
) -> tuple[Scenario, dict[str, Any]]:
    """The scenario and its parameters' values. The reader gave `named` and `settings`."""
    source = run["scenario"]
    if run.get("forks") or source is None:
        raise NotRepeatable("it was resumed from a checkpoint, not run from a scenario alone")
    # The checks below see only the trace and the measures, which other draws may leave the same.
    if run["format"] < KEYED_FORMAT:
        raise NotRepeatable(
            "it is from an earlier evsim, in which a seed gave other random numbers. For a new "
            "run with positions and fields, view its scenario"
        )
    if named is None and source not in bundled():
        raise NotRepeatable(
            f"that would run the code in {Path(source).name!r}. If you trust that file, add "
            "--scenario FILE"
        )
    scenario = load_scenario(named or source)
    known, given = scenario.parameters, {each.partition("=")[0].strip() for each in settings}
    changed = {
        name: value
        for name, value in run["parameters"].items()
        if name not in given and not (name in known and _is_default(known[name], value))
    }
    for name, value in changed.items():
        if name not in known:
            raise NotRepeatable(f"its scenario has no parameter {name!r}")
        if not known[name].choices() and _may_name_a_file(value):
            raise NotRepeatable(
                f"its parameter {name} may name a file. Say which, with --scenario "
                f"{scenario.source} --set {name}=VALUE"
            )
    recorded = [f"{name}={as_text(value)}" for name, value in changed.items()]
    try:
        values = parse_settings(known, [*recorded, *settings])
    except EvsimError as error:
        raise NotRepeatable(f"its parameters do not fit the scenario ({error})") from None
    if named is None:
        unusual = [name for name in changed if _is_unusual(known[name], values[name])]
        if unusual := unusual + ["length"] * (run["reached"] > FACTOR * scenario.until):
            raise NotRepeatable(
                f"its {unusual[0]} is far from the default, and could take much time or memory. "
                f"To go ahead, add --scenario {source}"
            )
    return scenario, values


def repeat(
    run: Mapping[str, Any],
    stored: Result,
    scenario: Scenario,
    values: dict[str, Any],
    window: document.Window,
    region: str | None,
    compiled: bool,
    running: Callable[[str, Callable[[], float]], AbstractContextManager[None]],
) -> dict[str, Any]:
    """The document of the same run, made again and checked against the stored one.

    The model's code runs inside `running(label, share_done)`.
    """

    def failed(error: Exception) -> NotRepeatable:
        return NotRepeatable(f"its scenario now stops. {error_for_others(error).rstrip('.')}")

    names = ("engine", "seed", "effects", "step", "every", "schedule")
    settings = {name: run[name] for name in names}
    try:
        with running("setting up", lambda: 0):
            model = scenario.build(values)
            simulation = Simulation(model, **settings, trace=True, compiled=compiled)
    except Exception as error:
        if compiled:  # Most likely it does not compile, and that is for the reader to hear.
            raise
        raise failed(error) from None
    if region is not None:
        window = replace(window, region=document.check_region(region, model))
    check = FolderCheck(stored, simulation, window.check()[1])
    made = document.heading(scenario.title(values), scenario.summary, model)
    try:
        with running(made["title"], lambda: simulation.world.now / window.until):
            document.record(made, [simulation], window, check.sample)
    except NotRepeatable:
        raise
    except document.TooLarge as error:
        raise NotRepeatable(f"it does not fit. {str(error).rstrip('.')}") from None
    except Exception as error:
        if not (stored.partial and made["runs"] and simulation.world.now == stored.until):
            raise failed(error) from None
        document.note_early_stop(made, error_for_others(error))  # As it did the first time.
    check.trace()
    return made | ({} if scenario.source in bundled() else {"repeated": True})


def _is_default(parameter: Parameter, value: Any) -> bool:
    default = as_plain(parameter.default)
    forms = default, values_without_folders(default)
    return parameter.default is not REQUIRED and to_json(value) in map(to_json, forms)


def _may_name_a_file(value: Any) -> bool:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return any(map(_may_name_a_file, value))
    if not isinstance(value, str):
        return False
    # As `--set` would read it: without its spaces and quotes, or as a list.
    words = [value.strip(), *(word.strip(" \t\r\n'\"[](){}") for word in re.split("[,:]", value))]
    return any(_LIKE_A_FILE.search(word) or os.path.lexists(word) for word in words)


def _is_unusual(parameter: Parameter, value: Any) -> bool:
    if parameter.choices() or value is None:
        return False
    if not isinstance(value, int | float):
        return True
    usual = parameter.default or 1
    return value != 0 and not usual / FACTOR <= value <= usual * FACTOR
