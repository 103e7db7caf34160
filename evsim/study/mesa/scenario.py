"""A Mesa model named on the command line, as file.py:Class or package.module:Class."""

import importlib
import re
import sys
from dataclasses import dataclass
from inspect import Parameter as Argument
from inspect import Signature
from pathlib import Path
from types import ModuleType
from typing import Any

from evsim.loading.parameters import Parameter, parameters_of
from evsim.loading.scenario import Scenario, run_file
from evsim.model.errors import ModelError, suggest
from evsim.study.mesa.model import SUPPLIED, arguments_of, fields_of, is_mesa, scenario_of


@dataclass(frozen=True)
class MesaScenario(Scenario):
    cls: Any
    known: dict[str, Parameter]

    @property
    def name(self) -> str:
        return str(self.cls.__name__)

    @property
    def parameters(self) -> dict[str, Parameter]:
        return self.known


def names_a_class(source: str) -> bool:
    place, _, name = source.rpartition(":")
    return bool(place) and name.isidentifier() and not Path(source).is_file()


def load_mesa(source: str) -> MesaScenario:
    place, _, name = source.rpartition(":")
    try:
        importlib.import_module("mesa")
    except ImportError as error:
        raise ModelError(
            f"{source} names a Mesa model, but Mesa cannot be imported ({error}). Run "
            "pip install 'evsim[mesa]'."
        ) from None
    module = _module(place)
    models = [key for key, value in vars(module).items() if _is_a_model(value)]
    if name not in models:
        raise ModelError(f"{place} has no Mesa model called {name}. {suggest(name, models)}")
    cls = getattr(module, name)
    return MesaScenario(source, module, cls, _parameters(cls))


def _is_a_model(value: Any) -> bool:
    return isinstance(value, type) and is_mesa(value) and value.__module__ != "mesa.model"


def _module(place: str) -> ModuleType:
    path = Path(place).expanduser()
    if path.is_file():
        path = path.resolve()
        if not re.search(rb"^\s*from\s+\.", path.read_bytes(), re.MULTILINE):
            return run_file(path)
        root = path.parent.parent  # A relative import needs the package round it.
        while (root / "__init__.py").is_file():
            root = root.parent
        place = ".".join(path.relative_to(root).with_suffix("").parts)
    elif path.suffix == ".py" or not all(map(str.isidentifier, place.split("."))):
        raise ModelError(f"There is no file {place}.")
    else:
        root = Path.cwd()
    if str(root) not in sys.path:
        sys.path.append(str(root))
    try:
        return importlib.import_module(place)
    except ModuleNotFoundError as error:
        if f"{place}.".startswith(f"{error.name}."):
            raise ModelError(f"There is no module {error.name}.") from None
        raise


def _parameters(cls: Any) -> dict[str, Parameter]:
    arguments = {name: each for name, each in arguments_of(cls).items() if name not in SUPPLIED}
    required = any(each.default is each.empty for each in arguments.values())
    if not required and (scenario := scenario_of(cls, {})) is not None:
        del arguments["scenario"]
        for name, value in fields_of(scenario).items():
            arguments.setdefault(name, Argument(name, Argument.KEYWORD_ONLY, default=value))

    def model() -> None:
        """Stands for the class, with only what --set can give."""

    named = [each.replace(kind=each.KEYWORD_ONLY) for each in arguments.values()]
    vars(model)["__signature__"] = Signature(named)
    return parameters_of(model)
