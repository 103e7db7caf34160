"""A scenario as text, with the files that it imports from beside it, to be run somewhere else."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType

from evsim.inspection.files import FILE_PREFIX
from evsim.inspection.fingerprint import fingerprint
from evsim.inspection.imports import files_imported
from evsim.loading.scenario import Scenario

_MAIN = f"{FILE_PREFIX}copy"


@dataclass(frozen=True)
class _File:
    name: str  # From the scenario's folder.
    path: str
    text: bytes
    package: bool = False


class Sources:
    """Read once, so that an edit made later reaches no run. It is also their importer."""

    def __init__(self, scenario: Scenario) -> None:
        path = Path(scenario.module.__file__ or "")
        self.name, self.folder = scenario.source, str(path.parent)
        self._main = scenario.module.__name__
        self._files: dict[str, _File] = {}
        if self._main.startswith(FILE_PREFIX):
            self._main = _MAIN
            self._add(_MAIN, path)
        files = self._files.values() or [_File(scenario.source, str(path), path.read_bytes())]
        # Decoded, so that a change of line endings is no change.
        self.digests = {
            file.name: fingerprint(decode_source(file.text)) for file in files if file.text
        }

    @contextmanager
    def loaded(self) -> Iterator[Scenario]:
        """The scenario, imported afresh, so that no run sees what another left in its modules."""
        path = [*sys.path]
        sys.meta_path.insert(0, self)
        try:
            yield Scenario(self.name, import_module(self._main))
        finally:
            sys.meta_path.remove(self)
            sys.path[:] = path
            for name in self._files:
                sys.modules.pop(name, None)

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if file := self._files.get(name):
            return ModuleSpec(name, self, is_package=file.package)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        file = self._files[module.__name__]
        module.__file__ = file.path
        if file.package:  # For what is imported by a computed name, where the folder exists.
            module.__path__ = [str(Path(file.path).parent)]
        exec(compile(file.text, file.path, "exec"), vars(module))

    def _add(self, module: str, path: Path) -> None:
        text = path.read_bytes() if path.exists() else b""  # A package needs no __init__.py.
        package = path.name == "__init__.py"
        name = path.relative_to(self.folder).as_posix()
        self._files[module] = _File(name, str(path), text, package)
        inside = module if package else module.rpartition(".")[0]
        for imported, file in files_imported(text, inside, Path(self.folder)):
            if imported not in self._files:
                self._add(imported, file)
