import json
from pathlib import Path
from xml.etree import ElementTree

HEADER = "interaction,occupancy,source,targets,start,end\n"


def test_exit_statuses(evsim):
    for engine, status, words in [("event", 0, "no violations"), ("naive", 1, "--limit lists")]:
        evsim("run", "atm", "--until", "60", "--engine", engine, "--out", engine)
        for trace in (engine, f"{engine}/trace.csv"):
            result = evsim("audit", trace, "--limit", "1")
            assert result.exit_code == status and words in result.stdout
    for trace in ("missing.csv", "."):
        result = evsim("audit", trace, "--json")
        assert (result.exit_code, result.stdout) == (2, "")
        assert result.stderr.startswith("Error: Cannot read") and result.stderr.count("\n") == 1


def test_a_header_alone_is_clean(evsim):
    Path("log.csv").write_text(HEADER)
    assert evsim("audit", "log.csv").stdout == "log.csv: no violations in 0 records\n"


def test_json(evsim):
    Path("log.csv").write_text(HEADER + "".join(f"Use,exclusive,{n},m,{n},\n" for n in range(3)))
    result = evsim("audit", "log.csv", "--json", "--limit", "1")
    found = json.loads(result.stdout)
    claim = {"id": None, "interaction": "Use", "role": "target"}
    sides = {"first": {**claim, "line": 2}, "second": {**claim, "line": 3}}
    assert result.exit_code == 1 and found.pop("version")
    assert found == {
        "format": 1,
        "trace": "log.csv",
        "records": 3,
        "violations": 3,
        "pairs": [{"first": "Use", "second": "Use", "violations": 3}],
        "overlaps": [{"agent": "m", "start": 1, "end": None, **sides}],
        "unlisted": 2,
        "unchecked": [],
        "layout": "evsim",
        "columns": {role: role for role in HEADER.strip().split(",")},
        "warnings": [],
    }


def test_text_stays_text_and_a_short_overlap_shows(evsim):
    Path("log.csv").write_text(f"{HEADER}[b]A,,\x1b[2J,,0,0.3000000001\nB,,\x1b[2J,,0.3,1\n")
    shown = evsim("audit", "log.csv").stdout
    assert "\x1b" not in shown and "[b]A" in shown and "0.3000000001" in shown
    assert "--limit" not in shown


def test_a_log_beside_a_run(evsim):
    Path("log.csv").write_text("who;in;out;by\n1;01/03/2024 09:00;01/03/2024 09:30;desk\n")
    evsim("run", "atm", "--until", "60", "--out", "run")
    options = ["--column=source=who", "--column=start=in", "--column=end=out", "--capacity=2"]
    options += ["--column=resource=by", "--time-format=%d/%m/%Y %H:%M", "--zone=Asia/Tokyo"]
    options += ["--beside=run", "--unit=minutes", "--to=2024-03-01T09:40"]
    found = json.loads(evsim("audit", "log.csv", *options, "--json").stdout)
    assert found["utilisation"]["resources"]["desk"]["utilisation"] == 30 / 80
    assert found["utilisation"]["start"] == "2024-03-01 09:00:00+09:00"
    assert found["beside"]["end"] == 40
    assert "0.375" in evsim("audit", "log.csv", *options, "--timeline=log.svg").stdout
    assert Path("log.svg").read_text().startswith("<?xml")
    assert evsim("audit", "log.csv", *options, "--timeline=log.csv").exit_code == 2


def test_what_could_not_be_checked_does_not_pass(evsim):
    rows = "a,0,3,3,desk\nb,1,4,3,desk\nc,0,1,1,till\n"
    Path("log.csv").write_text("name,start_time,end_time,activity_time,resource\n" + rows)
    for capacities, status in [([], 2), (["till=1"], 2), (["desk=1"], 1), (["1", "desk=inf"], 0)]:
        result = evsim(
            "audit", "log.csv", "--utilisation", *(f"--capacity={c}" for c in capacities)
        )
        assert result.exit_code == status and "in use" in result.stdout


def test_a_timeline_with_odd_names_opens(evsim):
    Path("log.csv").write_text(f"{HEADER}$^$\x07,exclusive,1,<b>\x1b,0,1\n")
    assert evsim("audit", "log.csv", "--timeline=log.svg").exit_code == 0
    assert ElementTree.parse("log.svg").getroot().tag.endswith("svg")
