import json
import shutil
from pathlib import Path

import pytest

from evsim.loading.scenario import load_scenario

BLOCKS = """exclusive interaction Sip
  trigger   alive? open? is-open? id
  actions   open 2-steps pass x idle heading world filter-neighbors target:class --go
end
interaction Hum
  actions   target:listen go-on go_on
end
interaction Spare
end
"""
ROWS = """bees Sip 2 agent 100 BEST:y
bees Sip 2 2d-flowers 100 FILTER:lambda
none Hum 0
time Hum 0 patches 1
patches Hum 0 UPDATE
-bees Hum 0
"""


@pytest.fixture
def files(evsim):
    Path("data").mkdir()
    Path('data/it"s.txt').write_text(BLOCKS)
    Path("data/matrix.txt").write_text(ROWS)
    return 'data/it"s.txt', "data/matrix.txt"


def test_the_table_and_the_warnings(evsim, files):
    result = evsim("ioda", *files)
    assert result.exit_code == 0
    assert "source \\ target" in result.stdout and "2d-flowers" in result.stdout
    assert "line 8: No row of this matrix uses Spare." in result.stdout


def test_json(evsim, files):
    told = json.loads(evsim("ioda", *files, "--json").stdout)
    counts = ("interactions", "exclusive", "rows", "update_rows", "removals")
    assert [told[name] for name in counts] == [3, 1, 6, 1, 1]
    assert {"file": files[0], "line": 8} in [
        {"file": each["file"], "line": each["line"]} for each in told["warnings"]
    ]


def test_mistakes_exit_2(evsim, files):
    for words, cause in [
        ((files[0], "gone.txt"), "Cannot read gone.txt"),
        (files[::-1], "line 1: There is no interaction 'interaction'. Give the interactions file"),
        ((*files, "--scaffold", "notes.txt"), "must end in .py"),
        ((*files, "--scaffold", "no/where.py"), "Cannot write no/where.py"),
    ]:
        result = evsim("ioda", *words, "--json")
        assert (result.exit_code, result.stdout) == (2, "") and cause in result.stderr


def test_a_scaffold_never_overwrites(evsim, files):
    Path("mine.py").write_text("mine")
    assert evsim("ioda", *files, "--scaffold", "mine.py").exit_code == 2
    assert Path("mine.py").read_text() == "mine"


def test_a_scaffold_runs_from_anywhere_once_it_is_filled_in(evsim, files, tmp_path, monkeypatch):
    Path("code").mkdir()
    assert evsim("ioda", *files, "--scaffold", "code/hive.py").exit_code == 0
    for folder in ("code", "data"):
        shutil.move(folder, tmp_path / "moved" / folder)
    monkeypatch.chdir(tmp_path.parent)
    path = tmp_path / "moved/code/hive.py"

    result = evsim("run", str(path))
    assert result.exit_code == 2 and "Write Patches.go_on, for patches::go-on" in result.stderr
    bees = load_scenario(str(path)).module.FAMILIES["bees"]
    for method in ("alive_", "is_open", "is_is_open", "open", "p_2_steps", "pass_", "lambda_"):
        with pytest.raises(NotImplementedError, match=f"Bees.{method},"):
            getattr(bees, method)(None, None, None)

    filled = path.read_text().replace("raise NotImplementedError", "return other if ")
    path.write_text(filled.replace('")\n', '") and type(other) is tuple else 1\n'))
    result = evsim("run", str(path), "--until", "3", "--json")
    assert result.exit_code == 0 and json.loads(result.stdout)["interactions"] > 60
