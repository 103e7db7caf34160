from enum import Enum

import numpy as np
import pandas
import pytest

from evsim import EvsimError, Model, sweep
from evsim.study.sweep.plan import Plan

OPTIONS = {"engine": "event", "schedule": "random", "effects": None, "step": 1.0, "seed": 0}
OPTIONS |= {"every": 1.0, "compiled": False}


class Pace(Enum):
    SLOW = 1
    FAST = 2


def model(
    rate=None,
    desks: int = 1,
    patience: float | None = 5.0,
    pace: Pace = Pace.SLOW,
    label: str = "a",
    Desks: int = 0,
):
    return Model([], lambda world: None, measures={"work": lambda world: desks * (rate or 0)})


def combinations(design, vary=(), fixed=()):
    plan = Plan(model, dict(vary), dict(fixed), 1, 1, None, OPTIONS, design)
    return [{name: given.value for name, given in each.items()} for each in plan.combinations]


def from_file(tmp_path, text):
    (path := tmp_path / "design.csv").write_bytes(text.encode())
    return combinations(path)


def test_rows_run_in_order_may_repeat_and_may_lack_a_name(tmp_path):
    design = [{"rate": 2, "desks": 3}, {"rate": 5}, {"rate": 2, "desks": 3}]
    rows = sweep(model, design, until=1, workers=1, out=tmp_path).rows
    assert [(row["desks"], row["work_mean"]) for row in rows] == [(3, 6), (1, 5), (3, 6)]
    with pytest.raises(EvsimError, match="holds another sweep"):
        sweep(model, design[:2], until=1, out=tmp_path)


def test_each_row_goes_with_each_varied_value():
    found = combinations([{"desks": 1, "engine": "Naive"}, {"desks": 2}], {"rate": [7, 8]})
    assert [(*each.values(),) for each in found] == [
        (desks, engine, rate) for desks, engine in ((1, "naive"), (2, "event")) for rate in (7, 8)
    ]


def test_a_frame_gives_whole_numbers_and_none_back():
    frame = pandas.DataFrame(np.array([[1, np.nan], [2, 0.5]]), columns=["desks", "patience"])
    for design in (frame, frame.set_index("desks")):
        found = combinations(design)
        assert found == [{"desks": 1, "patience": None}, {"desks": 2, "patience": 0.5}]
        assert type(found[0]["desks"]) is int


@pytest.mark.parametrize(
    "text",
    [
        "rate,patience,pace\n0.5,none,fast\n-2,1.25,slow\n",
        "\ufeffMy design\r\n\r\n RATE ;Patience;pace;\r\n0,5;;Fast;\r\n;;;\r\n−2;1,25; slow;\r\n",
        ',rate,patience,pace\n0,"0,5",,fast\n1,-2,1.25,slow',
        "rate\tpatience\tpace\n5e-1\tNA\tfast\n-2\t1.25\tslow\n",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, text):
    assert from_file(tmp_path, text) == [
        {"rate": 0.5, "patience": None, "pace": Pace.FAST},
        {"rate": -2, "patience": 1.25, "pace": Pace.SLOW},
    ]


def test_text_and_names_that_differ_in_case_stay_apart(tmp_path):
    found = from_file(tmp_path, 'Desks,desks,label\n1,2,"1,5"\n3,4,NA\n')
    assert [(*each.values(),) for each in found] == [(1, 2, "1,5"), (3, 4, "NA")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rate,patince\n1,2\n", "line 1: .* Did you mean 'patience'"),
        ("rate,seed\n1,2\n", "seed cannot be varied"),
        ("rate,desks\n1,2\n\n1,2.5\n", "line 4: The parameter desks cannot be '2.5'"),
        ("rate,desks\n1,\n", "line 2: desks has no value"),
        ("rate,desks\n1\n", "line 2: the header has 2 cells"),
        ('rate\n"1,250"\n', "could be 1250 or a fraction"),
        ("rate,rate\n1,2\n", "two columns"),
        ("rate,,desks\n1,2,3\n", "line 2: .*no name"),
        ("rate\n", "no rows"),
        ("1,2\n3,4\n", "needs a header row that names some of rate, desks"),
    ],
)
def test_a_mistake_in_a_file_is_placed(tmp_path, text, message):
    with pytest.raises(EvsimError, match=message):
        from_file(tmp_path, text)


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr("evsim.study.sweep.design.MOST_RUNS", 5)
    monkeypatch.setattr("evsim.study.sweep.design.MOST_BYTES", 100)
    with pytest.raises(EvsimError, match="the design alone"):
        combinations(iter(lambda: {"desks": 1}, None))
    with pytest.raises(EvsimError, match="limit for a design"):
        from_file(tmp_path, "desks\n" + "1\n" * 100)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([np.ones((2, 2))], "Row 0 .* not a mapping"),
        ([[{"desks": 1}, {"desks": 1.5}]], "Row 1 .* cannot be '1.5'"),
        ([[{"desks": 1}], {"desks": [2]}], "both in the design and varied"),
        ([[{"desks": 1}], {}, {"desks": 2}], "both set and varied"),
        (["absent.csv"], "Cannot read the design"),
        ([3], "list of mappings"),
    ],
)
def test_other_mistakes(arguments, message):
    with pytest.raises(EvsimError, match=message):
        combinations(*arguments)
