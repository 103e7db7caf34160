"""The benchmark's evsim versions of Mesa's examples are the same models as Mesa's."""

import pytest

from benchmarks.peers.agreement import estimate

pytest.importorskip("mesa")
pytest.importorskip("networkx")

from benchmarks.peers import schelling, virus, wolf_sheep

SEEDS = range(12)


def disagreements(example, steps, size):
    ours = [example.with_evsim(seed, steps, False, size)() for seed in SEEDS]
    theirs = [example.with_mesa(seed, steps, size)() for seed in SEEDS]
    for output in theirs[0]:
        both = {"evsim": [a[output][0] for a in ours], "Mesa": [a[output][0] for a in theirs]}
        one, other = estimate(both).values()
        if not one.agrees_with(other):
            yield f"{output}: {one} against {other}"


@pytest.mark.parametrize(
    ("example", "steps", "size", "constant", "wrong"),
    [
        (schelling, 2, 14, "HOMOPHILY", 0.6),
        (wolf_sheep, 5, 14, "SHEEP_BREEDING", 0.25),
        (virus, 6, 150, "SPREAD", 0.15),
    ],
    ids=["schelling", "wolf-sheep", "virus"],
)
def test_an_example_agrees_with_mesa_until_a_parameter_is_wrong(
    example, steps, size, constant, wrong, monkeypatch
):
    assert not list(disagreements(example, steps, size))
    monkeypatch.setattr(example, constant, wrong)
    assert list(disagreements(example, steps, size))


def test_the_interval_is_students_with_the_pooled_variance():
    estimates = estimate({"a": [1.0, 2.0, 3.0], "b": [10.0]})
    assert [str(e) for e in estimates.values()] == ["2.0 ± 2.5", "10.0 ± 4.3"]
