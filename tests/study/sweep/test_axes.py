from typing import Any, Literal

import pytest

from evsim import ModelError
from evsim.loading.parameters import Parameter
from evsim.study.sweep.axes import values_of


def read(kind, given):
    return [each.value for each in values_of(Parameter("k", (kind,), None), given)]


@pytest.mark.parametrize(
    ("kind", "given", "expected"),
    [
        (float, "0.1:0.3:0.1", [0.1, 0.2, 0.3]),
        (float, "0:1:0.01", [n / 100 for n in range(101)]),
        (float, "1:0:-0.4", [1.0, 0.6, 0.2]),
        (float, "2:2:1", [2.0]),
        (int, "1, 10:30:1e1", [1, 10, 20, 30]),
        (int, range(2), [0, 1]),
        (int, 5, [5]),
        (str, "wait", ["wait"]),
        (str, "08:00:30,007,it's", ["08:00:30", "007", "it's"]),
        (str, "'a,b',\"\",c", ["a,b", "", "c"]),
        (Literal["wait", "skip"], ["WAIT"], ["wait"]),
        (bool, "no,true", [False, True]),
        (tuple[int, ...], "(1,2),[3]", [(1, 2), (3,)]),
        (Any, "1,'1',x", [1, "1", "x"]),
    ],
)
def test_values(kind, given, expected):
    assert repr(read(kind, given)) == repr(expected)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("1:2:0", "never gets"),
        ("3:1:1", "never gets"),
        ("1:3", "needs a step"),
        ("1:2:0.5", "cannot be '1.5'"),
        ("1,,2", "empty value"),
        ([], "no values"),
        ("0:1e15:1", "up to 100,000 runs"),
        (range(10**15), "up to 100,000 runs"),
    ],
)
def test_mistakes(given, message):
    with pytest.raises(ModelError, match=message):
        read(int, given)
