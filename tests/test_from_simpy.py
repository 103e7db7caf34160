"""The translations in docs/from-simpy.md. test_docs.py runs the page on its own inputs; here they
get others, and each check is shown to fail for a wrong translation."""

import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[1] / "docs" / "from-simpy.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"^```python\n(.*?)^```", PAGE, re.S | re.M)
CHECKS = [
    *("Resource", "PriorityResource", "PreemptiveResource", "Container", "Store"),
    *("PriorityStore", "FilterStore", "interrupt", "or", "and"),
]


def disagreeing(capsys, *edits):
    script = "\n".join(BLOCKS)
    for old, new in edits:
        assert script.count(old) == 1, old
        script = script.replace(old, new)
    exec(script, {"__name__": "page"})
    counts = re.findall(r"(\d+) of (\d+) agree", capsys.readouterr().out)
    return [name for name, (same, jobs) in zip(CHECKS, counts, strict=True) if same != jobs]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [2, 3])
def test_every_job_leaves_when_it_does_in_simpy(seed, capsys):
    assert disagreeing(capsys, ("random.Random(1)", f"random.Random({seed})")) == []


def test_each_wrong_translation_is_caught(capsys):
    slips = [
        ('[Step("Serve", need, Clerk)], two', '[Step("Serve", need, Clerk)], Roster(Clerk, 3)'),
        ("urgency=urgency)", "urgency=0)"),
        ("preempts=True", "preempts=False"),
        ('Step("Turn", 0, Pump, keeps=True),', ""),
        ("visit, use(),", "visit, use(occupancy='parallel'),"),
        ("-part.size", "part.size"),
        ("part.size >= job.rank", "True"),
        ("Leave()]", "Step('Linger', 1), Leave()]"),
        ("patience=2", "patience=3"),
        ("(Clerk, Room)", "Room"),
    ]
    assert disagreeing(capsys, *slips) == CHECKS


def test_the_queue_is_as_short_as_the_page_says():
    in_simpy, in_evsim = (len([*filter(None, block.splitlines())]) for block in BLOCKS[:2])
    assert re.findall(r"In \w+, (\d+) lines", PAGE) == [str(in_simpy), str(in_evsim)]
    assert in_evsim < in_simpy
    assert len(BLOCKS[1]) < len(BLOCKS[0])
