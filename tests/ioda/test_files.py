"""Reading the two formats."""

from math import inf

import pytest

from evsim import ModelError
from evsim.ioda.blocks import read_blocks
from evsim.ioda.entries import net_entries, read_entries
from evsim.ioda.lint import lint

BLOCKS = """; Bees.
exclusive interaction Sip   ; one bee a flower
  trigger   thirsty? not:target:dry?
  trigger   target:not:shut? not:target:not:sweet
  condition not-laden?
  actions   land target:drain
            rise
end

interaction Hum
end
"""
ROWS = """; source interaction priority
bees Sip 2.5 flowers 1.5 BEST:nectar
+bees Hum -1
patch Hum 0 UPDATE
-bees Sip 1 turtle Infinity NUMBER:2-
"""


@pytest.fixture
def read(tmp_path):
    def both(blocks=BLOCKS, rows="", save=str.encode):
        (tmp_path / "i.txt").write_bytes(save(blocks))
        (tmp_path / "m.txt").write_bytes(save(rows))
        found, first = read_blocks(tmp_path / "i.txt")
        entries, second = read_entries(tmp_path / "m.txt", found)
        return found, entries, [*first, *second, *lint(found, entries)]

    return both


def spelt(words):
    return [(word.name, word.on_target, word.negated) for word in words]


SAVED = {
    "plain": str.encode,
    "bom": lambda text: text.partition("\n")[2].encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "no-break spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "upper": lambda text: text.upper().encode(),
    "lower": lambda text: text.lower().encode(),
    "accents": lambda text: text.replace(";", "; été\u2028end").encode(),
    "accents from Windows": lambda text: text.replace(";", "; été… end").encode("cp1252"),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("save", SAVED)
def test_both_formats_however_they_are_saved(read, save):
    blocks, entries, _ = read(BLOCKS, ROWS, SAVED[save])
    sip, hum = blocks["sip"], blocks["hum"]
    assert (sip.exclusive, hum.exclusive, hum.tests, hum.actions) == (True, False, [], [])
    assert [*map(spelt, sip.triggers)] == [
        [("thirsty?", False, False), ("dry?", True, True)],
        [("shut?", True, True), ("sweet", True, False)],
    ]
    assert [*map(spelt, sip.conditions)] == [[("not-laden?", False, False)]]
    assert [(w.name, w.on_target) for w in sip.actions] == [
        ("land", False),
        ("drain", True),
        ("rise", False),
    ]
    assert [
        (e.removal, e.source, e.priority, e.update, e.target, e.distance, e.policy, e.key)
        for e in entries
    ] == [
        (False, "bees", 2.5, False, "flowers", 1.5, "best", "nectar"),
        (False, "bees", -1, False, None, 0, "random", None),
        (False, "patches", 0, True, None, 0, "random", None),
        (True, "bees", 1, False, "turtles", inf, "number", None),
    ]


@pytest.mark.parametrize(
    "row",
    [
        "bees,Sip,2,flowers,1",
        "bees Sip (2, flowers, 1)",
        "bees;Sip;2;flowers;1",
        "bees Sip 2.0 flowers 1e0 RANDOM",
        "bees Sip 2 flowers 1 ; 3 is too far",
    ],
)
def test_separators_need_no_argument(read, row):
    assert read(rows=row)[1] == read(rows="bees Sip 2 flowers 1")[1]


@pytest.mark.parametrize(
    ("text", "bounds"),
    [("3", (3, 3)), ("2-", (2, None)), ("-4", (1, 4)), ("2-4", (2, 4)), ("0-4", (1, 4))],
)
def test_number_policies(read, text, bounds):
    (entry,) = read(rows=f"bees Sip 0 bees 1 NUMBER:{text}")[1]
    assert (entry.least, entry.most) == bounds


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("interaction A|actions a|actions b|end", 3, "second ACTIONS"),
        ("interaction A|condition c|trigger t|end", 3, "TRIGGER must come before CONDITION"),
        ("interaction A|trigger t|action a|end", 3, "Did you mean 'ACTIONS'"),
        ("interaction A|condition c|  d|end", 3, "cannot go on over a second line"),
        ("interaction A|trigger|condition c|end", 2, "TRIGGER names no test"),
        ("interaction A|actions|end", 2, "ACTIONS names no primitive"),
        ("interaction A|actions a|interaction B|actions b|end", 1, "no END before line 3"),
        ("interaction A|actions a", 1, "A has no END"),
        ("interaction A|actions a?|end", 2, "is a test"),
        ("interaction A|actions not:a|end", 2, "is a test"),
        ("interaction A|-- note|actions a|end", 2, "'--' starts no clause"),
        ("interaction A -- note|actions a|end", 1, "opens no block"),
        ("interaction A actions a end", 1, "a line of their own"),
        ("exclusiv interaction A|actions a|end", 1, "opens no block"),
        ("exclusive|interaction A|end", 1, "EXCLUSIVE is outside any block"),
        ("interaction A|end|end", 3, "END is outside any block"),
        ("interaction A|condition c actions a|end", 2, "ACTIONS must start a line"),
        ("interaction A|condition not: c|end", 2, "'not:' is no primitive"),
        ("interaction A|condition source:c|end", 2, "is no primitive"),
    ],
)
def test_malformed_blocks(read, text, line, cause):
    with pytest.raises(ModelError, match=f"i.txt, line {line}: .*{cause}"):
        read(text.replace("|", "\n"))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("bees Sip", "needs a source"),
        ("bees Sipp 1", "Did you mean 'Sip'"),
        ("bees Sip high", "priority must be"),
        ("bees Sip NaN", "priority must be"),
        ("bees Sip 1,5", "not a comma"),
        ("bees Sip 1 bees 1,5", "not a comma"),
        ("bees Sip 1 bees -1", "distance must be"),
        ("bees Sip 1 bees ALL", "distance must be"),
        ("bees Sip 1 bees 1 BESTT:x", "Did you mean 'BEST'"),
        ("bees Sip 1 bees 1 BEST:", "Write BEST:name"),
        *((f"bees Sip 1 bees 1 NUMBER:{n}", "no number") for n in ("", "-", "0", "5-2", "x")),
        *((f"{mark}bees Sip 1", "looks like a row") for mark in ("  ", "\t+", "- ", "(")),
        ('"bees","Sip",1', "looks like a row"),
    ],
)
def test_malformed_rows(read, row, cause):
    with pytest.raises(ModelError, match=f"m.txt, line 2: .*{cause}"):
        read(rows=f"bees Hum 0\n{row}")


def test_comments_in_a_matrix(read):
    assert read(rows="; bees Sip 1\n  ;bees Sip 1\n#bees Sip 1\n  about the 2 bees\n---")[1] == []


def test_utf_16_is_not_read_as_a_file_of_comments(read):
    with pytest.raises(ModelError, match="line 1: .*Save it as UTF-8"):
        read(save=lambda text: text.encode("utf-16"))


def test_duplicates_and_removals(read):
    rows = "a Hum 1\nA hum 1.0 nobody\na Hum 2\n-a Hum 2\n-a Hum 3\na Hum 1 UPDATE"
    kept, idle = net_entries(read(rows=rows)[1])
    assert [[entry.place.line for entry in part] for part in (kept, idle)] == [[1, 6], [2, 5]]


LINTED = """interaction Any
end
exclusive interaction Grab
end
interaction Ask
  condition ok?
end
interaction Poke
  condition target:ok?
end
"""


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("a Any 2|a Ask 1 b 1", "Ask is never reached: Any, on line 1"),
        ("a Any 1|a Ask 1|b Ask 0", None),
        ("a Ask 2|a Any 1", None),
        ("a Any 2 b 3|a Ask 1 b 2", "never reached"),
        ("a Any 2 b 1|a Ask 1 b 2", None),
        ("a Any 2 b 3 NUMBER:2|a Ask 1 b 2", None),
        ("a Grab 2 b 3|a Ask 1 b 2", None),
        ("a Any 2 UPDATE|a Ask 1 UPDATE|a Ask 1", None),
        ("a Grab 2 UPDATE|a Ask 1 UPDATE", "never reached"),
        ("a Poke 2", "skips target:ok?"),
        ("a Ask 1|a Ask 1", "already in the matrix"),
        ("-a Ask 1", "removes nothing"),
        ("a Ask 1 patches", "centre of a patch"),
        ("a Ask 1 UPDATE daily", "'daily' is ignored"),
    ],
)
def test_lint_of_rows(read, rows, expected):
    found = [f.message for f in read(LINTED, rows.replace("|", "\n"))[2] if "uses" not in f.message]
    assert [expected in message for message in found] == [True] * bool(expected)


@pytest.mark.parametrize(
    ("text", "line", "expected"),
    [
        ("interaction A|end|interaction B|end", 3, "No row of this matrix uses B"),
        ("interaction A|end|interaction a|end", 3, "replaces the A of line 1"),
        ("My model|interaction A|end", 1, "outside any block"),
        ("interaction A|condition b, c|end", 2, "', c' is ignored"),
        ("interaction A|condition b not:b|end", 2, "its opposite"),
        ("interaction A|actions go-on go_on|end", 2, "both 'go_on'"),
        ("interaction A|condition open?|actions open|end", 2, "must be 'is_open'"),
    ],
)
def test_lint_of_blocks(read, text, line, expected):
    (finding,) = read(text.replace("|", "\n"), "a A 0")[2]
    assert finding.place.line == line and expected in finding.message
