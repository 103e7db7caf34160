import ast
import random
from collections import Counter
from dataclasses import replace
from itertools import combinations
from math import comb, inf, nan
from pathlib import Path

import pytest

import evsim
from evsim import EvsimError, Record, Simulation
from evsim.auditing import collisions
from evsim.auditing.overlaps import Claim, Overlap, audit
from evsim.loading.scenario import bundled, load_scenario
from evsim.results.folder import write_run
from evsim.scenarios import atm, sheep
from tests.oracles import chaos
from tests.oracles.overlaps import forbidden_overlaps
from tests.tiny import small

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")


def record(source, targets, start, end, occupancy="exclusive", decided=None, name="Act", id=0):
    decided = start if decided is None else decided
    return Record(id, name, occupancy, source, tuple(targets), decided, start, end, "done", True)


def numbered(records):
    return [replace(r, id=id) for id, r in enumerate(records)]


def brute_force(trace):
    """Each (agent, id, id, from, to), by trying every pair of records."""
    held = []
    for r in trace:
        holds = {}
        if r.occupancy != "parallel" and r.start is not None:
            holds = dict.fromkeys(r.targets, r.start)
        if r.occupancy != "kept":
            holds[r.source] = r.decided
        held.append((r.id, holds, inf if r.end is None else r.end))
    return sorted(
        (agent, a, b, begin, min(a_end, b_end))
        for (a, a_holds, a_end), (b, b_holds, b_end) in combinations(held, 2)
        for agent in a_holds.keys() & b_holds.keys()
        if (begin := max(a_holds[agent], b_holds[agent])) < min(a_end, b_end)
    )


def random_trace(seed):
    rng = random.Random(seed)
    agents, most = rng.choice([(3, 2), (6, 4), (30, 3), (14, 14), (40, 30)])
    names, horizon = rng.choice([1, 3, 40]), rng.choice([3, 10, 60])
    teams = [[rng.randrange(agents) for _ in range(rng.randint(0, most))] for _ in range(3)]
    teams = teams if rng.random() < 0.3 else None
    trace = []
    for _ in range(rng.randint(0, 50)):
        decided = rng.randint(-2, horizon)
        start = decided + rng.choice([0, 0, 1, 3])
        end = None if rng.random() < 0.1 else start + rng.randint(0, 5)
        targets = [rng.randrange(agents) for _ in range(rng.randint(0, most))]
        trace.append(
            record(
                rng.randrange(agents),
                rng.choice(teams) if teams else targets,
                None if rng.random() < 0.1 else start,
                end,
                rng.choice(["exclusive"] * 3 + ["parallel", "kept"]),
                decided,
                f"Act{rng.randrange(names)}",
            )
        )
    return numbered(trace)


@pytest.mark.parametrize("batch", [7, 10**6])
def test_counts_and_lists_match_brute_force(batch, monkeypatch):
    monkeypatch.setattr(collisions, "_BATCH", batch)
    shared = 0
    for seed in range(batch, batch + 150):
        trace = random_trace(seed)
        truth, found = brute_force(trace), audit(trace, limit=None)
        pairs = {(a, b) for _, a, b, _, _ in truth}
        shared += len(truth) > len(pairs)
        assert found.violations == len(pairs), seed
        names = (sorted((trace[a].interaction, trace[b].interaction)) for a, b in pairs)
        assert found.pairs == Counter(map(tuple, names))
        assert truth == sorted(
            (o.agent, *sorted((o.first.id, o.second.id)), o.start, inf if o.end is None else o.end)
            for o in found.overlaps
        )
        assert [o.start for o in found.overlaps] == sorted(begin for *_, begin, _ in truth)
        cut = audit(trace, limit=seed % 9)
        assert cut.overlaps == found.overlaps[: seed % 9] and cut.pairs == found.pairs
        assert len(cut.overlaps) + cut.unlisted == len(truth)
    assert shared > 75


@pytest.mark.parametrize(
    ("other", "roles"),
    [
        (record(1, [], 3, 6), ("source", "source")),
        (record(2, [], 3, 6, "parallel"), ("target", "source")),
        (record(3, [2], 3, 6), ("target", "target")),
        (record(3, [1], 3, 6, "kept"), ("source", "kept")),
        (record(1, [], 3, None), ("source", "source")),
        (record(1, [], None, 6, decided=3), ("source", "source")),
        (record(1, [1, 1], 3, 6), ("source", "source")),
        (record(3, [1, 2], 3, 6, "parallel"), None),
        (record(1, [3], 3, 6, "kept"), None),
        (record(1, [2], 4, 6), None),
        (record(1, [2], 3, 3), None),
        (record(3, [2], 4, 6, decided=1), None),
        (record(3, [2], None, 6, decided=1), None),
    ],
)
def test_the_table(other, roles):
    found = audit(numbered([record(1, [2], 2, 4), other]))
    assert found.violations == bool(roles)
    assert [(o.start, o.end, o.first.role, o.second.role) for o in found.overlaps] == (
        [(3, 4, *roles)] if roles else []
    )


def test_a_pair_that_collides_in_two_agents_is_one_violation():
    found = audit(numbered([record(1, [2], 0, None, name="Hit"), record(2, [1], 1, None)]))
    assert (found.violations, found.pairs) == (1, {("Act", "Hit"): 1})
    assert found.overlaps[0] == Overlap(
        1, 1, None, Claim(0, None, "Hit", "source"), Claim(1, None, "Act", "target")
    )
    table = found.to_pandas()
    assert table[["agent", "first_id", "second_role"]].values.tolist() == [
        [1, 0, "target"],
        [2, 0, "source"],
    ]
    assert found.to_pandas("pairs").values.tolist() == [["Act", "Hit", 1]]
    assert list(audit([]).to_pandas()) == list(table)


@pytest.mark.parametrize(("n", "team"), [(100_000, 1), (20_000, 3), (20_000, 30)])
def test_billions_of_pairs_are_counted_without_being_listed(n, team):
    targets = range(team)
    trace = [record(99 + i % 7, targets, i, n + i, name="AB"[i % 2], id=i) for i in range(n)]
    found = audit(trace, limit=3)
    assert found.violations == comb(n, 2) and len(found.overlaps) == 3
    half = comb(n // 2, 2)
    assert found.pairs == {("A", "B"): n * n // 4, ("A", "A"): half, ("B", "B"): half}
    if team == 3:
        with pytest.raises(EvsimError, match="at most 2,000,000 can be listed"):
            audit(trace, limit=None)


@pytest.mark.parametrize("engine", ["event", "parallel"])
@pytest.mark.parametrize("effects", ["start", "end"])
def test_random_models_pass(engine, effects):
    for seed in range(25):
        model = chaos.random_model(seed)
        result = Simulation(model, engine, seed, effects, 0.5, every=30, trace=True).run(20)
        found = audit(result)
        assert (found.violations, found.records) == (0, len(result.trace)), seed


@pytest.mark.parametrize("scenario", bundled())
@pytest.mark.parametrize("engine", ["event", "parallel"])
@pytest.mark.slow
def test_scenarios_pass(scenario, engine):
    model, until = small(load_scenario(scenario).module), 400 if scenario == "clinic" else 15
    found = audit(Simulation(model, engine, trace=True).run(until))
    assert found.records and not found.violations


@pytest.mark.parametrize("model", [sheep.model(), atm.model(rate=3.0)], ids=["sheep", "atm"])
def test_naive_is_convicted_alike_in_every_form(model, tmp_path):
    result = Simulation(model, "naive", trace=True).run(20)
    found = audit(result, limit=None)
    assert found.violations == len({pair[1:] for pair in forbidden_overlaps(result.trace)}) > 0
    write_run(tmp_path, {}, result)
    result.to_pandas("trace").to_csv(tmp_path / "pandas.csv")
    for path in (tmp_path, str(tmp_path / "trace.csv"), tmp_path / "pandas.csv"):
        read = audit(path, limit=None)
        assert (read.pairs, read.warnings) == (found.pairs, ())
        assert read.overlaps == tuple(
            replace(
                o,
                first=replace(o.first, line=o.first.id + 2),
                second=replace(o.second, line=o.second.id + 2),
            )
            for o in found.overlaps
        )


def test_mistakes():
    with pytest.raises(EvsimError, match="trace=True"):
        audit(Simulation(atm.model()).run(5))
    for trace, message in [
        (3, "not int"),
        ([{"source": 1}], "made of Records"),
        ([record(1, [], 2, 1, id=7)], "Record 7: end is 1.0, which is before start"),
        ([record(1, [], 2, nan, id=7)], "Record 7: end is nan"),
    ]:
        with pytest.raises(EvsimError, match=message):
            audit(trace)
    with pytest.raises(EvsimError, match="limit"):
        audit([], limit=-1)


def test_it_takes_only_two_types_from_the_engine():
    taken = {
        alias.name
        for file in Path(evsim.auditing.__file__).parent.glob("*.py")
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("evsim.engine")
        for alias in node.names
    }
    assert taken == {"Record", "Result"}
