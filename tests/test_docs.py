"""Every code block in the README and the docs runs, and prints what the page says it prints.

A page's Python blocks run in order, as one script. One that starts with `# name.py` is also saved
under that name, for the commands after it, as is a script that a block includes with
`--8<-- "path"`, which runs as the main program. A `text` block is the output of the block before.
A command that ends in `# exit N` must exit so. A `console` block needs a cluster or a person, and
is not run.
"""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from evsim.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")


def name_of(page):
    return page.relative_to(ROOT).as_posix().removeprefix("docs/")


def run_commands(block, briefly):
    output = ""
    for command in re.split(r"\n|&&", block.strip()):
        words = shlex.split(command, comments=True)
        if words[:4] == ["python", "-P", "-m", "evsim"]:
            words = words[3:]
        if words[0] != "evsim":
            # Installing and testing are what .ci/run does; a benchmark must at least exist.
            module = words[2]
            assert words[:2] == ["python", "-m"], command
            path = ROOT / module.replace(".", "/")
            files = path.with_suffix(".py"), path / "__main__.py"
            assert module in ("pip", "pytest") or any(file.exists() for file in files), command
            continue
        if briefly and words[1] in ("run", "compare", "sweep"):
            words += ["--until", "3"]
            if words[1] == "compare":
                words += ["--warmup", "1", "--replications", "2", "--workers", "1"]
                words += ["--json"] * ("--out" not in words)  # Speed: it then draws no plots.
        result = CliRunner().invoke(main, words[1:], catch_exceptions=False)
        status = re.search(r"# exit (\d+)$", command)
        assert result.exit_code == (int(status[1]) if status else 0), result.output
        output += result.stdout
    return output


def marked(page):
    studies = ("artefacts", "comparing", "compiled", "set-ups", "sweeps")
    is_slow = page.parent.name == "course" or page.stem in studies
    return pytest.param(page, marks=[pytest.mark.slow] * is_slow, id=name_of(page))


@pytest.mark.parametrize("page", [marked(page) for page in PAGES])
def test_code_blocks(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)
    names, output = {"__name__": "page"}, None
    for (language, code), (following, _) in zip(blocks, [*blocks[1:], ("", "")], strict=False):
        if language == "python":
            if included := re.fullmatch(r'--8<-- "(.+)"\n', code):
                code, names["__name__"] = (ROOT / included[1]).read_text("utf-8"), "__main__"
                Path(Path(included[1]).name).write_text(code, encoding="utf-8")
            elif saved := re.match(r"# (\w+\.py)\n", code):
                Path(saved[1]).write_text(code, encoding="utf-8")
            exec(compile(code, page.name, "exec"), names)
            output = capsys.readouterr().out
        elif language == "sh":
            output = run_commands(code, briefly=following != "text")
        elif language != "console":
            assert language == "text"
            assert code.split() == output.split()
    if page.parent.name == "course":
        # A lesson shows every picture that its script makes, and no other.
        shown = re.findall(r"\]\(([\w-]+\.png)\)", page.read_text(encoding="utf-8"))
        made = [path.name for path in Path().glob("*.png") if "-compare" not in path.name]
        assert sorted(shown) == sorted(made)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
