"""Scenarios: Python files with a function `model(**params)`."""

import ast
import importlib
import pkgutil
import sys
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any

from evsim import scenarios
from evsim.files.formats import as_text
from evsim.inspection.files import FILE_PREFIX, remember, remember_imported
from evsim.loading.parameters import Parameter, parameters_of
from evsim.model import checks
from evsim.model.errors import ModelError, suggest
from evsim.model.model import Model

DEFAULT_UNTIL = 100.0


@dataclass(frozen=True)
class Scenario:
    source: str  # A bundled name, or a path as it was given.
    module: ModuleType

    @property
    def name(self) -> str:
        return Path(self.source).stem

    @property
    def summary(self) -> str:
        return (self.module.__doc__ or "").strip().partition("\n")[0]

    @property
    def until(self) -> float:
        """How long it runs unless told otherwise."""
        return checks.non_negative(getattr(self.module, "UNTIL", DEFAULT_UNTIL), "UNTIL")

    @property
    def warmup(self) -> float:
        """How much of the start is left out of means unless told otherwise."""
        return checks.non_negative(getattr(self.module, "WARMUP", 0), "WARMUP")

    @property
    def parameters(self) -> dict[str, Parameter]:
        return parameters_of(self.module.model)

    def title(self, values: Mapping[str, Any]) -> str:
        """Its name, with the parameters that differ from their defaults."""
        changed = [
            f"{name}={as_text(values[name])}"
            for name, parameter in self.parameters.items()
            if name in values and as_text(values[name]) != as_text(parameter.default)
        ]
        return f"{self.name} ({', '.join(changed)})" if changed else self.name

    def build(self, values: Mapping[str, Any]) -> Model:
        model = self.module.model(**values)
        if not isinstance(model, Model):
            raise ModelError(f"model() in {self.source} must return a Model, not {model!r}.")
        return model


@dataclass(frozen=True)
class BuiltScenario:
    """A scenario with its parameters filled in."""

    scenario: Scenario
    values: dict[str, Any]
    model: Model
    until: float

    @property
    def title(self) -> str:
        return self.scenario.title(self.values)


def bundled() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(scenarios.__path__))


def load_scenario(source: str) -> Scenario:
    """Import a bundled scenario by its name, or run a scenario file."""
    path = Path(source).expanduser()
    if source.lower() in bundled():
        source = source.lower()
        module = importlib.import_module(f"{scenarios.__name__}.{source}")
    elif path.is_file():
        _check_is_python(path)
        module = run_file(path.resolve())
    elif path.suffix or len(path.parts) > 1:
        beside = [str(file) for file in sorted(path.parent.glob("*.py"))]
        advice = f" {suggest(path, beside)}" if beside else ""
        raise ModelError(f"There is no file {source}.{advice}")
    else:
        known = [*bundled(), *(file.name for file in sorted(Path().glob("*.py")))]
        raise ModelError(f"There is no scenario {source!r}. {suggest(source, known)}")
    if not callable(getattr(module, "model", None)):
        mesa = " Name a Mesa model as file.py:Class, which only compare takes."
        advice = mesa if b"mesa" in Path(module.__file__ or "").read_bytes() else ""
        raise ModelError(
            f"{source} must define a function model(...) that returns a Model.{advice}"
        )
    return Scenario(source, module)


def _check_is_python(path: Path) -> None:
    """Another kind of file would give a syntax error, which hides the mistake."""
    if path.suffix.lower() == ".py":
        return
    wanted = "A scenario is a Python file with a function model(...)."
    if zipfile.is_zipfile(path):
        raise ModelError(
            f"{path} is not a scenario. If it is a checkpoint, go on from it with: evsim resume "
            f"{path}"
        )
    try:
        statements = ast.parse(path.read_bytes()).body
    except SyntaxError as error:
        raise ModelError(f"{path} is not Python (line {error.lineno or 1}). {wanted}") from None
    except ValueError:
        statements = []
    # JSON and a table of numbers parse, as bare expressions.
    if all(isinstance(statement, ast.Expr) for statement in statements):
        raise ModelError(f"{path} is not Python. {wanted}")


def run_file(path: Path) -> ModuleType:
    # Named for its path, so that a file called random.py shadows nothing.
    module = ModuleType(f"{FILE_PREFIX}{sha256(bytes(path)).hexdigest()[:12]}")
    module.__file__ = str(path)
    del module.__spec__  # From Python 3.15, each traceback would warn that it has no loader.
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # It may import the files beside it.
    code = compile(text := path.read_bytes(), path, "exec")
    remember(str(path), decode_source(text))
    exec(code, vars(module))
    remember_imported()
    return module
