"""However a gap with no server is written, the queue keeps its order and its waiting time."""

import pytest

from evsim import QUEUE, WAIT, Box, Model, ModelError, Row
from tests.tiny import A, B, C, act, later, simulate


def serve(**params):
    return act("Serve", 3, effect=lambda source, target, world: world.remove(source), **params)


def move(world, clerk, x):
    world.move(clerk, x, 0)
    world.wake(clerk)


def set_field(world, clerk, n):
    clerk.n = n
    world.wake(clerk)


# How the clerk goes, and how one comes back.
WAYS = {
    "removal": (lambda w, clerk: w.remove(clerk), lambda w, clerk: w.spawn(B, (0, 0))),
    "duty": (lambda w, clerk: w.off_duty(clerk), lambda w, clerk: w.on_duty(clerk)),
    "family": (lambda w, clerk: w.become(clerk, C), lambda w, clerk: w.become(clerk, B)),
    "field": (lambda w, clerk: set_field(w, clerk, 1), lambda w, clerk: set_field(w, clerk, 0)),
    "place": (lambda w, clerk: move(w, clerk, 9), lambda w, clerk: move(w, clerk, 0)),
    "row": (
        lambda w, clerk: w.remove_row("Serve", target=clerk),
        lambda w, clerk: w.add_row(w.rows(A)[0], target=clerk),
    ),
}


@pytest.mark.parametrize(
    ("when_busy", "way"),
    [(QUEUE, way) for way in WAYS] + [(WAIT, way) for way in ("removal", "duty", "family")],
)
def test_a_gap_loses_no_waiting_time(when_busy, way):
    def shift(world):
        clerk = world.spawn(B, (0, 0))
        for time, action in zip((7, 10), WAYS[way], strict=True):
            world.at(time, action, clerk)

    interaction = serve(prerequisite=lambda source, target, world: not target.n)
    row = Row(A, interaction, B, when_busy=when_busy, within=2 if way == "place" else None)
    people = [later(time, lambda w: w.spawn(A, (0, 0))) for time in (1, 2, 3, 6.2, 7.4, 8.6)]
    result = simulate([row], shift, *people, space=Box(10, 1)).run(40)
    assert [r.start for r in result.trace if r.interaction == "Serve"] == [1, 4, 10, 13, 16, 19]
    assert result.statistics["Serve.wait.mean"] == pytest.approx(5.8)


@pytest.mark.parametrize(
    ("target", "options"),
    [((B, C), {}), (B, {"count": 2}), (B, {"rate": 1}), (B, {"patience": 1}), (B, {"urgency": 1})],
)
def test_no_other_option_stands_in_for_when_busy(target, options):
    with pytest.raises(ModelError, match="when_busy"):
        Model([Row(A, serve(), target, **options)])
