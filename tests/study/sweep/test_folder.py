import json
import os
from pathlib import Path

import pytest

from evsim import EvsimError
from evsim.files.privacy import with_short_paths
from evsim.study.sweep import folder as journal
from evsim.study.sweep.folder import JOURNAL, LOCK, SETUP, TABLE, SweepFolder

ABOUT = {"scenario": "s", "code": {}, "vary": {}, "parameters": {}, "replications": 1}
ABOUT |= {"auto_warmup": False}
RUN = {"status": "ok", "measures": {"k": [1, 1.0]}}
DEEP = "[" * 100_000 + "]" * 100_000


def go_on(path, cell=1):
    with SweepFolder(path, ABOUT) as folder:
        recalled = folder.finished_runs()
        folder.begin()
        folder.record((0, 0), RUN, {})
        folder.finish({TABLE: [{"k": cell}]}, partial=False)
    return recalled


@pytest.fixture
def out(tmp_path):
    go_on(tmp_path / "out")
    return tmp_path / "out"


def test_only_an_edited_table_is_set_aside(out):
    go_on(out, 2)
    for note in ("first note", "second note"):
        (out / TABLE).write_text(note)
        go_on(out, 3)
    go_on(out, 4)
    assert {file.name: file.read_text().split() for file in out.glob("*.csv")} == {
        "results.csv": ["k", "4"],
        "results-earlier-1.csv": ["first", "note"],
        "results-earlier-2.csv": ["second", "note"],
    }


@pytest.mark.skipif(os.name != "posix", reason="Links need POSIX.")
@pytest.mark.parametrize("name", [SETUP, JOURNAL, TABLE, LOCK])
@pytest.mark.parametrize("text", ["mine", None])
def test_nothing_is_written_through_a_link(out, name, text):
    own = out.with_name("own.txt")
    if text:
        own.write_text(text)
    (out / name).unlink(missing_ok=True)
    (out / name).symlink_to(own)
    with pytest.raises(EvsimError, match=f"{name}. It is a link"):
        go_on(out)
    assert (own.read_text() if own.exists() else None) == text


def test_a_failed_write_names_the_journal(out, monkeypatch):
    def full(*arguments):
        raise OSError(28, os.strerror(28))

    with SweepFolder(out, ABOUT) as folder, monkeypatch.context() as patch:
        folder.begin()
        patch.setattr(Path, "open", full)
        with pytest.raises(EvsimError, match="Cannot write .*runs.jsonl. No space"):
            folder.record((0, 1), RUN, {})


@pytest.mark.parametrize(
    ("text", "reason"),
    [(DEEP, "nested more than"), (" " * (1 << 20) + "{}", "larger than 1 MB"), ("[]", "damaged")],
    ids=["deep", "large", "list"],
)
def test_a_setup_past_the_limits_is_refused(out, text, reason, monkeypatch):
    monkeypatch.setattr(journal, "MOST_BYTES", 1 << 20)
    (out / SETUP).write_text(text)
    with pytest.raises(EvsimError, match=reason):
        go_on(out)


def test_damaged_lines_are_ignored(out, monkeypatch):
    monkeypatch.setattr(journal, "MOST_BYTES", 1 << 20)
    runs = [{}, {**RUN, "measures": {"k": 1}}, {**RUN, "error": "x" * (1 << 20)}]
    lines = [json.dumps({"combination": 1, "replication": 0, "run": run}) for run in runs]
    good = (out / JOURNAL).read_text()
    (out / JOURNAL).write_text("\n".join([DEEP, "3", *lines, good]))
    assert go_on(out) == {(0, 0): RUN}


def test_whole_paths_are_cut_down_and_other_text_is_not(tmp_path):
    paths = [str(tmp_path / name / "k.csv") for name in "ab"]
    assert with_short_paths([paths, "/api/orders", 1]) == [["a/k.csv", "b/k.csv"], "/api/orders", 1]
