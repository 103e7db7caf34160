import random
import re
from datetime import UTC, datetime

import pandas
import pytest

from evsim import EvsimError, audit, log_utilisation, read_log

# Case 7 has the name of a resource, which is another agent.
VISITS = [("1", "Scan", "7", "09:00", "09:30"), ("7", "Scan", "7", "09:20", "09:40")]
VISITS += [("1", "Talk", "Ann Lee", "09:30", "10:00")]


def intervals(header, day="2024-03-01 {}:00"):
    rows = (",".join([*visit[:3], *map(day.format, visit[3:])]) for visit in VISITS)
    return "\n".join([header, *rows])


def events(header, words=("start", "complete")):
    rows = [
        ",".join([*visit[:3], word, f"2024-03-01T{time}"])
        for visit in VISITS
        for word, time in zip(words, visit[3:], strict=True)
    ]
    return "\n".join([header, *(f"{row},{n}" for n, row in enumerate(reversed(rows)))])


XES = "case:concept:name,concept:name,org:resource,"
DISCO = "Case ID,Activity,Resource,Start Timestamp,Complete Timestamp"
NAMES = {"source": "Who", "interaction": "What", "resource": "By"}
SAME = {
    "pm4py": (intervals(XES + "start_timestamp,time:timestamp"), {}),
    "XES": (events(XES + "lifecycle:transition,time:timestamp,n", ("START", "COMPLETE")), {}),
    "Disco": (intervals(DISCO, "2024/03/01 {}:00.000"), {}),
    "Disco through R": (intervals(DISCO.replace(" ", "."), "2024/3/1 {}"), {}),
    "bupaR activities": (intervals("case_id,activity_id,resource_id,start,complete"), {}),
    "bupaR events": (
        events(
            "CASE_concept_name,activity_id,resource_id,lifecycle_id,timestamp,activity_instance_id"
        ),
        {},
    ),
    "mapped": (
        intervals("Ward log\nwho,what,by,In,Out", "01.03.2024 {}"),
        {"columns": NAMES | {"start": "In", "end": "Out"}, "time_format": "%d.%m.%Y %H:%M"},
    ),
    "mapped events": (
        events("Who,What,By,Step,time,n", ("in", "out")),
        {"columns": NAMES | {"lifecycle": "Step"}, "stages": {"in": "start", "Out": "complete"}},
    ),
    "a column of dates": (
        intervals("Who,What,By,Day,In,Day out,Out", "2024-03-01,{}"),
        {"columns": NAMES | {"start": "Day+In", "end": "Day out+Out"}},
    ),
    "durations": (
        "Who,What,By,start,duration\n1,Scan,7,2024-03-01 9:00,30\n7,Scan,7,2024-03-01 9:20,20\n"
        "1,Talk,Ann Lee,2024-03-01 9:30,30",
        {"columns": NAMES, "unit": "minutes"},
    ),
}


@pytest.mark.parametrize("name", SAME)
def test_every_layout_gives_the_same_answer(name, save):
    text, options = SAME[name]
    found = audit(log := read_log(save(text), **options))
    assert (found.records, found.pairs, found.warnings) == (3, {("Scan", "Scan"): 1}, ())
    (o,) = found.overlaps
    assert (o.agent, o.first.role, o.second.role) == (7, "target", "target")
    assert (o.start, o.end) == (datetime(2024, 3, 1, 9, 20), datetime(2024, 3, 1, 9, 30))
    used = log_utilisation(log).resources
    assert (used["Ann Lee"].utilisation, used[7].utilisation, used[7].peak) == (0.5, None, 2)
    log = read_log(save(text), **options, capacity={7: 2})
    assert audit(log).violations == 0
    assert log_utilisation(log).resources[7].utilisation == pytest.approx(50 / 120)


def test_a_data_frame_is_read_as_its_file_is(save):
    frame = pandas.read_csv(save(SAME["pm4py"][0]), parse_dates=[3, 4])
    assert audit(frame) == audit(save(SAME["pm4py"][0]))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            "Log\nwho,at,stage\n1,2,start",
            {},
            "line 2: .* 'who', 'at', 'stage'.*--column source=NAME",
        ),
        (",who,at\n0,1,2\n1,1,3", {}, "line 1: .* among 'who', 'at'"),
        (SAME["Disco"][0], {"columns": {"resource": "Resorce"}}, "Did you mean 'Resource'"),
        (SAME["Disco"][0], {"columns": {"Case ID": "source"}}, "The role comes first"),
        (SAME["Disco"][0], {"capacity": {"Ann Le": 2}}, "Did you mean 'Ann Lee'"),
        (SAME["Disco"][0], {"capacity": 1.5}, "whole number"),
        (SAME["Disco"][0], {"where": {"Activity": "X"}}, "no row with Activity='X'"),
        (XES + "time:timestamp\n1,a,b,2024-03-01", {}, "only one time"),
        (XES + "time:timestamp,lifecycle:transition\n1,a,b,5,complete", {}, "only one time"),
        (SAME["mapped events"][0], {"columns": NAMES | {"lifecycle": "Step"}}, "'out'.*--stage"),
        (SAME["durations"][0], {"columns": NAMES}, "--unit"),
        ("resource,start,end,capacity\na,0,1,2\na,1,2,3", {}, "line 3: capacity differs"),
    ],
    ids=range(12),
)
def test_mistakes(text, options, message, save):
    with pytest.raises(EvsimError, match=message):
        read_log(save(text), **options)


def stay(save, start, end, **options):
    return read_log(save(f"resource,start,end\nbed,{start},{end}"), unit="hours", **options)


@pytest.mark.parametrize(
    ("start", "end", "zone", "hours"),
    [
        ("2024-03-31T00:00Z", "2024-03-31T03:00:00.000+0100", None, 2),
        ("2024-03-31 00:00", "2024-03-31 03:00", "Europe/London", 2),
        ("2024-10-27", "2024-10-27 03:00", "Europe/London", 4),
        ("2024-10-27 01:45+01:00", "2024-10-27 01:15:00 UTC", None, 0.5),
        ("2024-10-27 01:30+01:00", "2024-10-27 02:00", "Europe/London", 1.5),
    ],
)
def test_a_change_of_the_clocks(start, end, zone, hours, save):
    found = log_utilisation(stay(save, start, end, zone=zone))
    assert found.length == hours == (found.end - found.start).total_seconds() / 3600


@pytest.mark.parametrize(
    ("end", "zone", "message"),
    [
        ("2024-03-31 01:30", "Europe/London", "the clocks skipped"),
        ("2024-10-27 01:30", "Europe/London", "came twice"),
        ("2024-03-02 09:00Z", None, "only some of the log's times have an offset"),
        ("02/03/2024 09:00", None, '"%d/%m/%Y %H:%M" or "%m/%d/%Y %H:%M"'),
        ("2024-03-02 09.30", None, "not a time such as"),
        ("2024-02-30 09:30", None, "no real time"),
        ("45", None, "not a time such as"),
    ],
)
def test_a_doubtful_time_is_refused(end, zone, message, save):
    with pytest.raises(EvsimError, match=f"line 2: end is .*{re.escape(message)}"):
        stay(save, "2024-01-01 09:00", end, zone=zone)


def test_a_period_is_on_the_logs_clock(save):
    log = stay(save, "2024-06-01 09:00+02:00", "2024-06-01 15:00+02:00")
    assert log_utilisation(log, "2024-06-01", "2024-06-02").resources["bed"].utilisation == 0.25
    assert log_utilisation(log, datetime(2024, 6, 1, 12, tzinfo=UTC)).length == 1
    with pytest.raises(EvsimError, match="covers 2024-06-01 09:00"):
        log_utilisation(log, "2023-06-01", "2023-06-02")


@pytest.mark.parametrize(
    ("happened", "records"),
    [
        ("schedule 0 start 1 suspend 2 resume 4 complete 5", ["0 1 2", "nan 4 5"]),
        ("start 0 complete 1 start 1 complete 2", ["nan 0 1", "nan 1 2"]),
        ("start 0 complete 1 start 2 complete 2", ["nan 0 1", "nan 2 2"]),
        ("start 0 suspend 1 resume 3 complete 3", ["nan 0 1", "nan 3 3"]),
        ("start 0 suspend 1 ate_abort 3", ["nan 0 1"]),
        ("schedule 0 assign 1 withdraw 2 schedule 3", ["0 nan 2", "3 nan nan"]),
        ("complete 0 start 1 complete 2 start 3", ["nan 1 2", "nan 3 nan", "nan nan 0"]),
    ],
)
def test_lifecycles_in_any_order_of_rows(happened, records, save):
    rows = [f"1,ann,{word},{time}\n" for word, time in re.findall(r"(\S+) (\d)", happened)]
    for seed in range(4):
        random.Random(seed).shuffle(rows)
        log = read_log(save("source,resource,lifecycle,time\n" + "".join(rows)))
        found = zip(log.decided, log.start, log.end, strict=True)
        assert sorted("{:g} {:g} {:g}".format(*times) for times in found) == records


def test_an_end_goes_with_its_own_resources_start(save):
    text = (
        "source,resource,lifecycle,time\n1,a,start,0\n1,b,start,1\n1,b,complete,2\n1,a,complete,10"
    )
    log = read_log(save(text), occupancy="kept")
    assert audit(log).violations == 0
    assert [use.utilisation for use in log_utilisation(log).resources.values()] == [1, 0.1]


def test_a_booking_that_never_started_holds_nobody(save):
    log = read_log(save("source,resource,decided,start,end\n1,a,0,,\n1,a,1,2,4"))
    use = log_utilisation(log).interactions["activity"]
    assert (audit(log).violations, use.started, use.not_started, use.wait) == (0, 1, 1, 1)


@pytest.mark.parametrize(
    ("rows", "warning"),
    [
        ("1,Scan,,1,2", "name no resource: 1, from line 2"),
        ("1,Scan,a,45352.375,45352.5", "they count days"),
        ("1,Scan,a,1,2\n2,SCAN,a,2,3", "two interactions"),
        ("1,Scan,a,1,2\n2,Scan,a,2,", "never end hold their agents for ever: 1, from line 3"),
    ],
)
def test_warnings(rows, warning, save):
    (given,) = audit(save(f"{DISCO}\n{rows}")).warnings
    assert warning in given


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (DISCO, {}, "no records"),
        (f"{DISCO}\n1,Scan,a,,3\n2,Scan,a,,3", {}, "No record has a start"),
        (f"{DISCO}\n1,Scan,a,0,0\n2,Scan,a,0,0\n3,Scan,a,1,", {}, "ends as it starts"),
        (f"{DISCO}\n1,Scan,a,0,3\n2,Scan,a; b,1,2", {}, "line 3: .* one id or several"),
        (
            "who,start,end\n1,0,3\n1,1,2",
            {"columns": {"source": "who"}, "occupancy": "kept"},
            "--column resource=NAME",
        ),
        (
            "who,occupancy,target,start,end\n1,exclusive,3,0,1\n2,exclusive,3,0,1",
            {"columns": {"source": "who"}},
            "--column targets=NAME",
        ),
        (
            "source,target,start,end,run\n1,3,0,1,1\n2,3,0,1,1",
            {"where": {"run": 1}},
            "--column targets=NAME",
        ),
        (
            "resource,start,duration\na,1709283600,30\na,1709284200,30",
            {"unit": "minutes"},
            "1709283600, which cannot count minutes",
        ),
        (
            "resource,start,end\na,2024-12-03,2024-12-04\na,13/03/2024,14/03/2024",
            {"time_format": "%d/%m/%Y"},
            "line 2: .* swapped their days and months",
        ),
    ],
    ids=range(9),
)
def test_no_false_pass(text, options, message, save):
    with pytest.raises(EvsimError, match=message):
        audit(read_log(save(text), **options))


def test_the_cures_for_a_doubtful_column(save):
    path = save(f"{DISCO}\n1,Scan,a,0,3\n2,Scan,\"['a', 'b']\",1,2")
    assert audit(read_log(path, columns={"resource": None, "targets": "Resource"})).violations == 1
    path = save("source,occupancy,start,end\n1,exclusive,0,2\n1,exclusive,1,3")
    assert audit(read_log(path, columns={"targets": None})).violations == 1


def test_an_overlap_of_a_microsecond_at_a_unix_time(save):
    path = save("resource,start,end\na,1709283600,1709283601.000001\na,1709283601,1709283602")
    assert audit(read_log(path, unit="seconds")).violations == 1
