"""A design: the combinations of a sweep given one by one, as mappings, a DataFrame or a CSV."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from types import NoneType
from typing import Any

import numpy as np

from evsim.files.limits import MB
from evsim.files.sheets import BLANKS, Sheet
from evsim.loading.parameters import Parameter
from evsim.model.errors import EvsimError, ModelError, brief
from evsim.study.arguments import MOST_RUNS
from evsim.study.sweep.axes import Value, one_value, read_value, too_many

MOST_BYTES = 64 * MB
Design = Iterable[Mapping[str, Any]] | str | os.PathLike[str] | Any  # The last is a DataFrame.
Find = Callable[[str], Parameter]  # It refuses a name that cannot be varied.


def read_design(design: Design, names: Iterable[str], find: Find) -> list[dict[str, Value]]:
    """`names` are all that can be varied. A row may lack some of the others' names."""
    if isinstance(design, str | os.PathLike):
        found = _from_file(Path(design).expanduser(), [*names], find)
    else:
        found = _from_rows(_records(design), find)
    if len(rows := [*islice(found, MOST_RUNS + 1)]) > MOST_RUNS:
        raise too_many("the design alone has more rows than that")
    if not rows:
        raise ModelError("The design has no rows.")
    return rows


def _records(design: Any) -> Iterable[Any]:
    if hasattr(design, "columns") and hasattr(design, "to_dict"):
        if len(set(design.columns)) < len(design.columns):
            raise ModelError("Two columns of the design have the same name. Rename one.")
        if levels := [name for name in design.index.names if name and name not in design.columns]:
            design = design.reset_index(levels)
        return list(design.astype(object).where(design.notna(), None).to_dict("records"))
    if not isinstance(design, Iterable):
        raise ModelError(
            "A sweep varies a mapping of names to values, or else takes a list of mappings, a "
            f"DataFrame or the path of a CSV file, not {brief(design)}."
        )
    return design


def _from_rows(rows: Iterable[Any], find: Find) -> Iterator[dict[str, Value]]:
    for index, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise ModelError(
                f"Row {index} of the design is {brief(row)}, not a mapping of names to values. "
                "Name the columns of an array with DataFrame(array, columns=names)."
            )
        try:
            yield {name: _value(find(name), given) for name, given in row.items()}
        except ModelError as error:
            raise ModelError(f"Row {index} of the design: {error}") from None


def _value(parameter: Parameter, given: Any) -> Value:
    """A sampler's array, or a column with a gap, makes floats of whole numbers."""
    if isinstance(given, np.generic):
        given = given.item()
    kinds = set(parameter.kinds)
    if given is None or (isinstance(given, float) and math.isnan(given)):
        return _no_value(parameter)
    if type(given) is float and kinds & {int, bool}:
        if given.is_integer():
            return Value(int(given) if int in kinds else read_value(parameter, f"{given:g}").value)
        if float not in kinds:
            return read_value(parameter, repr(given))
    return one_value(parameter, given)


def _no_value(parameter: Parameter) -> Value:
    if not {NoneType, Any} & set(parameter.kinds):
        raise ModelError(f"{parameter.name} has no value. It takes: {parameter.describe()}.")
    return Value(None)


def _from_file(path: Path, names: list[str], find: Find) -> Iterator[dict[str, Value]]:
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            sheet = Sheet(str(path), file, (), names, "a design", MOST_BYTES)
            yield from _from_sheet(sheet, find)
    except OSError as error:
        raise EvsimError(f"Cannot read the design {path}. {error.strerror}.") from None
    except UnicodeError:
        raise EvsimError(f"{path} is not text in UTF-8. Save it as CSV in UTF-8.") from None


def _from_sheet(sheet: Sheet, find: Find) -> Iterator[dict[str, Value]]:
    line = sheet.header_line
    try:
        parameters = {name: find(name) for name in sheet.columns}
        for lines, cells in sheet:
            for name, parameter in parameters.items():
                if {int, float, Any} & set(parameter.kinds):
                    cells[name] = sheet.with_points((lines, cells), name)
            for place, line in enumerate(lines):  # noqa: B007 (An error names the line.)
                yield {n: _cell(each, cells[n][place].strip()) for n, each in parameters.items()}
    except ModelError as error:
        raise sheet.error(line, str(error)) from None


def _cell(parameter: Parameter, text: str) -> Value:
    if (
        text.lower() in BLANKS
        and str not in parameter.kinds
        and text.lower() not in parameter.choices()
    ):
        return _no_value(parameter)
    if not text and NoneType in parameter.kinds:
        return Value(None)
    if Any in parameter.kinds and text.lower() in ("true", "false"):  # As a spreadsheet writes it.
        return Value(text.lower() == "true")
    return read_value(parameter, text)
