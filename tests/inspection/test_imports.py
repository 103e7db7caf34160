import sys

from evsim.inspection.imports import files_imported


def test_the_files_beside_a_scenario_are_found_without_running_them(tmp_path, monkeypatch):
    for name in ("rates.py", "ward/beds.py", "ward/staff.py", "ward/unused.py", "late.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)

    def found(text, package=""):
        pairs = files_imported(text.encode(), package, tmp_path.resolve())
        return {name: file.relative_to(tmp_path.resolve()).as_posix() for name, file in pairs}

    ward = {"ward": "ward/__init__.py"}
    assert found("import json, absent, rates as r") == {"rates": "rates.py"}
    assert found("from ward import beds, COUNT") == ward | {"ward.beds": "ward/beds.py"}
    assert found("from .staff import *", "ward") == ward | {"ward.staff": "ward/staff.py"}
    assert found("class A:\n def f(self):\n  import late") == {"late": "late.py"}
    assert found("from . import rates") == found("import rates(") == {}
    assert not {"rates", "ward", "late"} & sys.modules.keys()
