"""What commands write: nothing is lost, nothing is cut, and no folder's name is given away."""

import base64
import errno
import gzip
import json
import os
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from evsim import load_run
from evsim.cli import main
from evsim.files.folders import claiming
from evsim.files.writing import new_files

COMPARE = ["compare", "--engines", "naive,single", "--replications", "2", "--workers", "1"]
WITH_A_FILE = """
from pathlib import Path
from evsim import *

class Clerk(Agent):
    text: str = ""
    files: list | None = None

class File(Interaction):
    duration = 1

def model(prices: Path = Path("p.csv"), fail: bool = False):
    def setup(world):
        world.spawn(Clerk, text=str(prices), files=[prices, str(prices)])
        if fail:
            world.at(2, lambda world: prices.read_text())  # The agreed price.
    return Model([Row(Clerk, File())], setup, measures={"n": lambda world: 1})
"""


def contents(path):
    data = path.read_bytes()
    packed = re.findall(rb">(H4sI[\w+/]+=*)", data)
    return b"".join([data, *(gzip.decompress(base64.b64decode(each)) for each in packed)])


def test_files_for_others_hold_no_folder_and_no_source(evsim, tmp_path, monkeypatch):
    from matplotlib.figure import Figure

    titles = []
    monkeypatch.setattr(Figure, "suptitle", lambda self, title: titles.append(title))
    (project := tmp_path / "Secret client").mkdir()
    (project / "m.py").write_text(WITH_A_FILE)
    given = [str(project / "m.py"), "--until", "4", "--set", f"prices={project / 'gone.csv'}"]
    assert evsim("view", *given, "--set", "fail=true", "--out", "out/page.html").exit_code == 2
    assert evsim("run", *given, "--out", "out").exit_code == 0
    assert evsim(*COMPARE, *given, "--out", "out").exit_code == 0
    files = {path.name: contents(path) for path in Path("out").iterdir()}
    assert len(files) == 9
    for name, data in (files | {"titles": "".join(titles).encode()}).items():
        assert not re.search(b"Secret|agreed|" + tmp_path.name.encode(), data), name
    assert b"at m.py, line 16: FileNotFoundError" in files["page.html"]
    for name in ("run.json", "compare.json"):
        saved = json.loads(files[name])
        assert (saved["scenario"], saved["parameters"]["prices"]) == ("m.py", ".../gone.csv")


@pytest.mark.parametrize(("command", "first"), [(["run"], "run.json"), (COMPARE, "compare.json")])
def test_a_folder_is_taken_for_as_long_as_a_command_runs(evsim, scenario, command, first):
    words = [*command, "--until", "1", "--out", "o"]
    with claiming(Path("o"), [first]):
        refused = evsim(*words, scenario())
    assert refused.exit_code == 2 and "Another command is running" in refused.stderr
    assert not list(Path("o").iterdir())
    # The model itself stands in for a second command that starts during the run.
    second = "from evsim.files.folders import Path, claiming; "
    second += f"claiming(Path('o'), ['{first}']).__enter__()"
    assert "Another command is running" in evsim(*words, scenario(second)).stderr


def test_commands_that_end_together_take_different_names(evsim):
    with new_files("a", ".png", ".html") as first:
        with new_files("a", ".html") as second:
            assert [*map(str, first + second)] == ["a.png", "a.html", "a-2.html"]
        first[0].write_text("plot")
    assert os.listdir() == ["a.png"]


@pytest.mark.parametrize(
    ("words", "file"),
    [
        *(
            (["run", "atm", "--out", "o"], f"o/{n}")
            for n in ("trace.csv", "run.json", "series.png")
        ),
        *(([*COMPARE, "atm", "--out", "o"], f"o/{n}") for n in ("compare.json", "compare.png")),
        ([*COMPARE, "atm"], "atm-compare.html"),
        (["view", "atm"], "atm.html"),
    ],
)
def test_a_full_disk_is_named_and_leaves_no_half(evsim, monkeypatch, words, file):
    def replace(self, target):
        if Path(target).name == Path(file).name:
            raise OSError(errno.ENOSPC, "No space left on device")
        os.replace(self, target)

    monkeypatch.setattr(Path, "replace", replace)
    result = evsim(*words, "--until", "2")
    assert result.exit_code == 2 and f"Cannot write {Path(file)}. No space" in result.stderr
    assert not Path(file).exists() and not list(Path().rglob(".*"))


@pytest.mark.skipif(os.name != "posix", reason="Links need POSIX.")
@pytest.mark.parametrize(
    ("link", "words"),
    [
        ("o/trace.json", "export o"),
        ("o/t.json", "export o --out o/t.json"),
        ("o/page.html", "view o --out o/page.html"),
        ("o/.compare.json.lock", "compare atm --out o"),
        ("o/report.html", "compare atm --out o"),
    ],
)
def test_a_link_in_a_folder_makes_no_file_outside_it(evsim, link, words):
    evsim("run", "atm", "--until", "2", "--out", "o")
    Path(link).symlink_to("../outside")
    result = evsim(*words.split())
    assert result.exit_code == 2 and Path(link).name in result.stderr
    assert os.listdir() == ["o"]


@pytest.mark.parametrize("command", ["view", "export"])
def test_an_edited_page_or_export_is_not_replaced(evsim, command):
    evsim("run", "atm", "--until", "9", "--out", "o")
    for _ in range(2):
        assert evsim(command, "o", "--out", "file").exit_code == 0
    edited = (
        Path("file").read_bytes().replace(b"Agents", b"People").replace(b"<title>", b"<title>A")
    )
    Path("file").write_bytes(edited)
    assert "has been edited" in evsim(command, "o", "--out", "file").stderr
    assert Path("file").read_bytes() == edited


def test_a_letter_that_the_output_lacks_is_escaped(evsim, scenario):
    words = ["run", scenario(), "--set", "label=żubr", "--until", "1", "--out", "Łąka"]
    result = CliRunner(charset="cp1252").invoke(main, words)
    assert result.exit_code == 0 and r"\u017cubr" in result.stdout
    assert Path("Łąka/series.csv").read_text(encoding="utf-8").startswith("time,żubr")


def test_a_number_too_long_for_decimal_does_not_cost_the_run(evsim, scenario):
    name = scenario(measures="'genome': lambda world: 2**20_000")
    assert evsim("run", name, "--until", "0", "--out", "o").exit_code == 0
    assert int(load_run("o").series["genome"][0], 16) == 2**20_000
