import csv
import re

import pytest

from evsim import EvsimError, audit, read_log
from evsim.auditing.layouts import REQUIRED
from evsim.files.formats import write_csv

HEADER = "interaction,occupancy,source,targets,start,end\n"
ROWS = """\
Eat,exclusive,1,7,0.5,2.25
Eat,exclusive,2,7 8,2,3
Rest,,Zoë,,0,
Look,parallel,3,Zoë,1,2
Hold,kept,4,Zoë,1.5,1250.5
"""
CLEAN = HEADER + ROWS


def each_row(change, delimiter=","):
    return "".join(delimiter.join(change(line.split(","))) + "\n" for line in CLEAN.splitlines())


SPELLINGS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": each_row(lambda row: [f'"{c.replace(".", ",")}"' for c in row]),
    "tabs": CLEAN.replace(",", "\t"),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "capitals": HEADER.upper() + ROWS.replace("exclusive", "Exclusive").replace("kept", "KEPT"),
    "padding": each_row(lambda row: [f" {cell}\u00a0 " for cell in row]),
    "blank rows": "\n,,\n" + CLEAN.replace("\n", "\n\n,,,,,\n  \n"),
    "a title": 'sep=,\n"My model, run 1\n' + CLEAN,
    "reversed, with an extra column": each_row(lambda row: ["note", *reversed(row)]),
    "empty columns": each_row(lambda row: [*row, "", ""]),
    "full-width ids": CLEAN.replace(",7,", ",７,")
    .replace("3,Zoë", "3,Ｚoë")
    .replace("4,Z", "4,Ｚ"),
    "NULs after ids": CLEAN.replace(",7,", ",7\0\0,"),
    "floats for ids": CLEAN.replace(",7,", ",7.0,"),
    "missing values": CLEAN.replace("Rest,,Zoë,,0,", "Rest,NA,Zoë,None,0,NA"),
    "a combining accent": CLEAN.replace("ë", "e\u0308", 1),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_same_answer(name, save):
    found = audit(save(SPELLINGS[name]))
    assert (found.records, found.warnings) == (5, ())
    assert found.pairs == {("Eat", "Eat"): 1, ("Hold", "Rest"): 1}
    assert [(o.agent, o.start, o.end) for o in found.overlaps] == [
        ("Zoë", 1.5, 1250.5),
        (7, 2, 2.25),
    ]


def test_another_encoding_keeps_ids_apart(save):
    assert audit(save((CLEAN + "Rest,,Zoé,,0,\n").encode("cp1252"))).violations == 2


def log_with(tmp_path, sources, cell):
    with (tmp_path / "log.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [("Use", "exclusive", sources[0], cell, 0, 1)]
        rows += [("Rest", "", source, "", 1, 2) for source in sources]
        csv.writer(file).writerows([REQUIRED, *rows])
    return read_log(tmp_path / "log.csv")


@pytest.mark.parametrize(
    ("sources", "cell", "ids"),
    [
        *((["1"], cell, []) for cell in ["", "()", "[]", "None", "nobody", "nan", "[None]"]),
        *((["1"], cell, ["3"]) for cell in ["3.0", "3,0", "(3,)", "[3]", "(np.int64(3),)"]),
        *(
            (["1"], cell, ["3", "4"])
            for cell in ["3  4", "3.0 4.0", "(3, 4)", "[3,4]", "[3 4]", "{3, 4}", "['3' '4']"]
        ),
        (["1"], "007 1.10", ["007", "1.10"]),
        (["1"], "'-1 -2", ["-1", "-2"]),
        (["None"], "None", ["None"]),
        (["ann"], "ann bob", ["ann", "bob"]),
        (["ann"], "ann 3", ["ann", "3"]),
        (["ann"], "O'Neil", ["O'Neil"]),
        (["ann"], "Smith, John", ["Smith, John"]),
        (["ann"], "machine 1", ["machine 1"]),
        (["1", "2"], "machine 1", ["machine 1"]),
        (["ann"], "['ward A', \"O'Neil, J\"]", ["ward A", "O'Neil, J"]),
        (["ann"], "['ward A']", ["ward A"]),
        (["ann"], "[(3, 4)]", ["(3, 4)"]),
        (["(3, 4)"], "(3, 4)", ["(3, 4)"]),
        (["Mary Ann"], "Mary Ann", ["Mary Ann"]),
        (["Mary Ann"], "Coffee Machine", ["Coffee Machine"]),
        (["Mary Ann"], "Salle d'op (nord)", ["Salle d'op (nord)"]),
        (["Mary Ann", "李", "王"], "李 王", ["李", "王"]),
        (["client 1"], "cash machine 1", ["cash machine 1"]),
        (["turtle 1"], "turtle 3", ["turtle 3"]),
        (["turtle 1"], "(turtle 3)", ["turtle 3"]),
        (["(turtle 1)"], "(patch 2 -5)", ["patch 2 -5"]),
        *(
            (["(turtle 1)"], cell, ["turtle 3", "a-wolf 4"])
            for cell in ["turtle 3 a-wolf 4", "(turtle 3) (a-wolf 4)", "[(turtle 3) (a-wolf 4)]"]
        ),
    ],
)
def test_targets(sources, cell, ids, tmp_path):
    log = log_with(tmp_path, sources, cell)
    assert ([log.agents[target] for target in log.targets], log.warnings) == (ids, [])


@pytest.mark.parametrize(
    ("sources", "cell", "message"),
    [
        (["1"], "3,4", "one id or several. Write ['3,4'] or ['3', '4']."),
        (["ann"], "ann; bob", "one id or several"),
        (["Mary Ann"], "Mary Ann John Smith", "one id or several"),
        (["turtle 1"], "(agentset, 3 turtles)", "Log [self] of"),
    ],
)
def test_ambiguous_targets(sources, cell, message, tmp_path):
    with pytest.raises(EvsimError, match=f"line 2: targets is .*{re.escape(message)}"):
        log_with(tmp_path, sources, cell)


def test_warnings(tmp_path, save):
    assert "['coffee machine']" in log_with(tmp_path, ["ann"], "coffee machine").warnings[0]
    assert log_with(tmp_path, ["ann"], "Ann").warnings == [
        "'ann' and 'Ann' were read as two agents."
    ]
    assert "hold nobody: 1" in read_log(save(HEADER + "Use,,1,,,3\n")).warnings[0]


def test_a_log_in_which_nothing_lasts_cannot_pass(save):
    with pytest.raises(EvsimError, match="every record ends as it starts.*at the next step"):
        audit(save(HEADER + "Mate,exclusive,1,3,0,0\nMate,exclusive,2,3,0,0\n"))


@pytest.mark.parametrize("origin", [0, 1.7e9])
@pytest.mark.parametrize(("extra", "violations"), [(0, 0), (1e-4, 299)])
def test_rounding_is_no_overlap(origin, extra, violations, save):
    starts = [origin + step * 0.1 for step in range(300)]
    rows = "".join(f"Graze,,1,,{start},{start + 0.1 + extra}\n" for start in starts)
    assert audit(save(HEADER + rows)).violations == violations


def test_nan_is_a_start_that_never_came(save):
    rows = "0.5,Serve,exclusive,a,1,0.5,3\n1,Renege,exclusive,b,nan,nan,2\n"
    found = audit(save(f"decided,{HEADER}{rows}"))
    assert (found.records, found.violations, found.warnings) == (2, 0, ())


@pytest.mark.parametrize("text", ["=1+1", "-3", "'a", "@b"])
def test_our_own_apostrophe_comes_off(text, tmp_path):
    rows = [(text, "exclusive", text, "", 0, 2), (text, "exclusive", "z", [text], 1, 2)]
    write_csv(tmp_path / "log.csv", REQUIRED, rows)
    found = audit(tmp_path / "log.csv")
    assert (found.pairs, str(found.overlaps[0].agent)) == ({(text, text): 1}, text)


def test_a_waiter_is_held_only_if_the_file_says_from_when(save):
    rows = ["Use,exclusive,1,,,5", "Rest,,1,,2,3"]
    assert audit(save(HEADER + "\n".join(rows))).violations == 0
    assert audit(save(f"decided,{HEADER}0,{rows[0]}\n,{rows[1]}")).violations == 1


def test_lines_are_the_files_own(save):
    filler = "".join(f"Rest,,{n},,0,1\n\n" for n in range(10, 410))
    text = f'Title\n{HEADER}{filler}"Two\r\nlines",,1,,0,2\nRest,,1,,1,2\n'
    (overlap,) = audit(save(text)).overlaps
    assert (overlap.first.line, overlap.second.line, overlap.first.id) == (803, 805, None)


def test_the_rest_of_the_file_settles_a_decimal_mark(save):
    for text in (HEADER.replace(",", ";") + "A;;1;;0;1,250", HEADER + 'A,,1,,"0,5","1,250"'):
        assert read_log(save(text)).end.tolist() == [1.25]
    with pytest.raises(EvsimError, match="line 2: end is '1.250', which could be 1250"):
        read_log(save(HEADER.replace(",", ";") + "A;;1;;0,5;1.250"))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Eat,exclusive,1,2,5,3", "end is 3.0, which is before start at 5.0"),
        ("Eat,exclusve,1,2,0,1", "occupancy is 'exclusve'. Did you mean 'exclusive'?"),
        ("Eat,,1,2,0,1", "occupancy is empty, but there are targets"),
        ("Eat,exclusive,,2,0,1", "source is empty"),
        (",exclusive,1,2,0,1", "interaction is empty"),
        ("Eat,exclusive,1,2,soon,1", "start is 'soon'. Write a finite number"),
        ("Eat,exclusive,1,2,0,inf", "end is 'inf'"),
        ("Eat,exclusive,1,2,0,12:30", "end is '12:30'"),
        ('Eat,exclusive,1,2,0,"1,250.5"', "end is '1,250.5'"),
        ('Eat,exclusive,1,2,0,"1,250"', "end is '1,250', which could be 1250 or a fraction"),
        ("Eat,exclusive,1,2,0", "the header has 6 cells, but 'Eat,exclusive,1,2,0' has 5"),
        ("Eat,exclusive,1,2,0,5,1,5", "has 8. Put quotes round"),
        ('Eat,exclusive,1,2,0,"1', "not valid CSV"),
        (HEADER, "each run in a file of its own"),
    ],
)
def test_a_broken_row_is_named(row, message, save):
    with pytest.raises(EvsimError, match=f"log.csv, line 7: .*{re.escape(message)}"):
        read_log(save(f"{CLEAN}{row}\n{ROWS}"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("targets", "target"), "line 1: there is no column 'targets' among"),
        (HEADER.replace("\n", ",End\n"), "line 1: two columns are named 'end'"),
        (f"decided,{HEADER}3,A,,1,,2,4", "line 2: start is 2.0, which is before decided"),
        ("", "needs a header row"),
        (CLEAN.encode("utf-16"), "saved as CSV in UTF-8"),
    ],
    ids=range(5),
)
def test_a_broken_file_is_named(text, message, save):
    with pytest.raises(EvsimError, match=f"log.csv.*{message}"):
        read_log(save(text))
