"""The course's answers. test_docs.py checks that each page shows its script's real output; here
that output is checked against theory, and every number in the prose against one or the other."""

import re
from math import comb, exp, log, sqrt
from pathlib import Path

import numpy as np
import pytest

COURSE = Path(__file__).parents[1] / "docs" / "course"
NUMBER = r"\d+(?:\.\d+)?"


def near(value, sd):
    return pytest.approx(value, abs=3 * sd)


def share(p, n=4000):
    return near(p, sqrt(p * (1 - p) / n))


def wins(p, n=600):
    return near(n * p, sqrt(n * p * (1 - p)))


def lost(step):
    """In percent: a rounded-up exponential time is geometric."""
    return 100 * (1 - (1 - exp(-step)) / step)


def measured_loss(step):
    # The visits are the same on both engines, so the error is a small part of the loss itself.
    return pytest.approx(lost(step), rel=0.03, abs=0.5)


def stays(urgent, routine):
    """Each with its standard deviation between runs of the lesson's length."""
    return [near(*urgent), near(*routine), near(1 / (1 - 0.6), 0.07)]


def replications(studies=50, runs=100):
    """The lesson's figures, from many such studies by Lindley's recursion."""
    random = np.random.default_rng(0)
    came = random.exponential(1 / 0.8, (320, studies, runs)).cumsum(axis=0)
    needs = random.exponential(1, came.shape)

    def present(service, start):
        left, area = 0, 0
        for time, need in zip(came, needs, strict=True):
            left = np.maximum(left, time) + service * need
            area += left.clip(start, start + 100) - time.clip(start, start + 100)
        return area / 100

    usual, fast = present(1, 200), present(0.9, 200)
    for values in (present(1, 0), usual, usual - np.roll(fast, 1, axis=1), usual - fast):
        sd = values.std(axis=1, ddof=1)
        for figure in (values.mean(axis=1), 1.98 * sd / sqrt(runs), sd):
            yield near(figure.mean(), figure.std())


# For each lesson: what theory says of each number printed, in order; then the numbers that the
# answer works out for itself. Those that it repeats from the question need no entry.
BY_CHANCE = (0.1 * 0.1 + 0.1 * 0.9 / 2) / (1 - 0.1 * 0.9)  # The share who die.
BY_DURATION = (exp(-0.9) + exp(-0.1)) / 2  # The share who are ill at time 1.
TEACHER_HELD = (11 - 1) // 2, 1  # The questions answered, and the papers marked.
THEORY = {
    "steps": ([6 / 0.75, 0, 4 * 6, comb(4, 2) * 6, 6 / 1, 0], [4, comb(4, 2)]),
    "occupancy": (
        [*TEACHER_HELD, sum((11 - came) // 2 for came in (0.5, 1, 1.5)), 11, *TEACHER_HELD],
        [(11 - 1.5) // 2],
    ),
    "busy": ([len(range(100)), 0, 2, 0, 0, 0.5, 0, 1], []),
    "effects": ([0, 0, 3, 0, 0, 3, 1, 1 + 1], []),
    "ties": (
        [wins(1 / 3)] * 3 + [wins(1 / 2), 0, wins(1 / 2)],
        [600 / 3, sqrt(600 * 2 / 9), 4 * 0.1, 3 * 0.4, 600 / 2],
    ),
    "rates": (
        [
            *(share(0.1 * 0.9), 1, share(BY_CHANCE)),
            *(share(BY_DURATION), 1, share(0.5)),
            *(share(exp(-1)), 1, share(0.1)),
        ],
        [0.1 * 0.9, 0.1**2, 1 - 0.1 * 0.9, BY_CHANCE, BY_DURATION, exp(-1), 0.5, 2],
    ),
    "step_size": (
        [*(x for step in (1, 0.5, 0.1, 0.02) for x in (step, measured_loss(step))), 0.02],
        [*map(lost, (1, 0.5, 0.1, 0.02)), 1 / 0.02],
    ),
    # Nowak and May's limit, about which a grid of this size wanders.
    "schedules": ([near(100 * (12 * log(2) - 8), 4), 0, 0], [100 * (12 * log(2) - 8)]),
    # Cobham's formula, and its form for pre-emption with resumption.
    "priority": (
        [
            *stays((1 / 0.4, 0.07), (1 / 0.4, 0.07)),
            *stays((1 + 0.6 / 0.7, 0.03), (1 + 0.6 / (0.7 * 0.4), 0.12)),
            *stays((1 / 0.7, 0.03), (1 / (0.7 * 0.4), 0.13)),
        ],
        [0.6, 0.7, 0.4, 1 + 0.6 / 0.7, 1 + 0.6 / (0.7 * 0.4), 1 / 0.7, 1 / (0.7 * 0.4)],
    ),
    "replications": ([*replications()], [0.72 / (1 - 0.72), 4 - 0.72 / (1 - 0.72)]),
}


def parts(lesson):
    """The numbers in the question, in the script's output and in the answer, as text."""
    page = (COURSE / f"{lesson}.md").read_text(encoding="utf-8")
    shape = r"## Predict, then run(.*?)```python.*?<details.*?```text\n(.*?)```(.*?)</details>"
    return [re.findall(NUMBER, part) for part in re.search(shape, page, re.S).groups()]


def test_every_lesson_is_here_and_in_the_index():
    index = (COURSE / "index.md").read_text(encoding="utf-8")
    assert re.findall(r"\]\((\w+)\.md\)", index) == list(THEORY)
    assert {path.stem for path in COURSE.glob("*.py")} == set(THEORY)


@pytest.mark.parametrize("lesson", THEORY)
def test_the_output_agrees_with_theory(lesson):
    assert [*map(float, parts(lesson)[1])] == THEORY[lesson][0]


@pytest.mark.parametrize("lesson", THEORY)
def test_every_number_in_the_answer_is_accounted_for(lesson):
    question, output, answer = parts(lesson)
    for number in answer:
        digits = len(number.partition(".")[2])
        worked_out = [f"{value:.{digits}f}" for value in THEORY[lesson][1]]
        assert number in [*question, *output, *worked_out]
