"""Builds the kernel with mypyc into the wheel. Where that fails, the wheel has only the source."""

import os
import runpy
import shutil
import subprocess
import sys
import sysconfig
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Only these versions have been tested, as mypyc's code differs from one to the next.
TOOLS = ["mypy>=2.5,<2.6", "setuptools>=70"]
SETUP = """
import sys
from mypyc.build import mypycify
from setuptools import setup

options = ["--follow-imports=silent", "--ignore-missing-imports", "--no-site-packages"]
paths = options + sys.argv[1:]
modules = mypycify(paths, opt_level="2", debug_level="0", group_name="evsim.kernel")
for module in modules if sys.platform != "win32" else ():
    # The generator's integers must wrap, and floats must round as Python's do.
    module.extra_compile_args += ["-fwrapv", "-ffp-contract=off", "-Wno-error"]
    if sys.platform == "linux":  # Speed: direct calls.
        module.extra_compile_args += ["-fno-semantic-interposition", "-fno-plt"]
setup(name="kernel", packages=[], ext_modules=modules, script_args=["-q", "build_ext", "--inplace"])
"""


class KernelHook(BuildHookInterface):
    def dependencies(self) -> list[str]:
        return TOOLS if self._may_build() else []

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = TemporaryDirectory()
        # An editable install must follow its source.
        if version == "editable" or not self._may_build():
            return
        root, copy = Path(self.root), Path(self._scratch.name)
        shutil.copytree(root / "evsim", copy / "evsim")
        sources = [str(path.relative_to(root)) for path in self._native()["sources"]().values()]
        if subprocess.run([sys.executable, "-c", SETUP, *sources], cwd=copy).returncode:
            self.app.display_warning("The kernel could not be compiled, so its source will run.")
            return
        for path in (copy / "evsim").rglob(f"*{EXTENSION_SUFFIXES[0]}"):
            build_data["force_include"][str(path)] = path.relative_to(copy).as_posix()
        build_data.update(infer_tag=True, pure_python=False)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()

    def _native(self) -> dict[str, Any]:
        return runpy.run_path(str(Path(self.root, "evsim", "native.py")))

    def _may_build(self) -> bool:
        compiler = os.environ.get("CC") or sysconfig.get_config_var("CC")  # None on Windows.
        found = not compiler or shutil.which(compiler.split()[0]) is not None
        return found and sys.implementation.name == "cpython" and not self._native()["FORCE_SOURCE"]
