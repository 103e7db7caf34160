from enum import Enum
from pathlib import Path
from typing import Literal, Optional

import pytest

from evsim import ModelError
from evsim.loading.parameters import parameters_of, parse_settings


class Size(Enum):
    SMALL = "s"
    LARGE = "l"


def model(
    whole: int = 1,
    real: "float" = 1,
    flag: bool = True,
    word: str = "",
    choice: Literal["a", "B", 3] = "a",
    size: Size = Size.SMALL,
    maybe: Optional[float] = 2.0,  # noqa: UP045
    either: str | int = 0,
    many: tuple[int, ...] = (),
    path: Path | None = None,
    names: list[str] | None = None,
    points: list[tuple[int, int]] | None = None,
    table: list[list[float]] | None = None,
    mixed: list | None = None,
    bare=5,
    unknown=None,
):
    pass


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("whole=1e3", 1000),
        ("points=(1,2),(3,4)", [(1, 2), (3, 4)]),
        ("points=[(1, 2)]", [(1, 2)]),
        ("table=[[1,2],[3,4.5]]", [[1.0, 2.0], [3.0, 4.5]]),
        ("mixed=1,(2,3),x", [1, (2, 3), "x"]),
        ("names='a,b', c,(d)", ["a,b", "c", "(d)"]),
        (" whole = 12 ", 12),
        ("real=2", 2.0),
        ("flag=False", False),
        ("flag=0", False),
        ("word=a=b,1", "a=b,1"),
        ("word=12", "12"),
        ("choice=b", "B"),
        ("choice=3", 3),
        ("size=Large", Size.LARGE),
        ("size=l", Size.LARGE),
        ("maybe=None", None),
        ("either=7", 7),
        ("either=seven", "seven"),
        ("many=1,2", (1, 2)),
        ("many=1", (1,)),
        ("path=a/b", Path("a/b")),
        ("path=none", None),
        ("names=a, b", ["a", "b"]),
        ("bare=6", 6),
        ("bare=6.5", 6.5),
        ("unknown=2.5", 2.5),
        ("unknown=wait", "wait"),
    ],
)
def test_a_value_follows_its_annotation(setting, value):
    parsed = parse_settings(parameters_of(model), [setting])[setting.split("=")[0].strip()]
    assert (parsed, type(parsed)) == (value, type(value))


@pytest.mark.parametrize(
    "setting", ["whole=inf", "whole=", "real=nan", "real=1,5", "flag=maybe", "many=1.5"]
)
def test_a_value_of_the_wrong_kind(setting):
    with pytest.raises(ModelError, match=f"{setting.split('=')[0]} cannot be"):
        parse_settings(parameters_of(model), [setting])


def test_a_parameter_with_no_default_must_be_set():
    with pytest.raises(ModelError, match="--set n=VALUE"):
        parse_settings(parameters_of(lambda n: None), [])


@pytest.mark.parametrize("setting", ["points=1,2", "points=(1,2,3),(4,5)", "mixed=[1,2"])
def test_a_list_of_the_wrong_shape_is_refused(setting):
    with pytest.raises(ModelError, match="cannot be"):
        parse_settings(parameters_of(model), [setting])
