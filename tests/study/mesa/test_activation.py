import random
import sys
from collections import Counter

import mesa
import numpy as np
import pytest
from scipy.stats import chisquare, poisson

from evsim import ModelError
from evsim.study.mesa.schedules import FIXED, MIXED, NEEDS, POISSON, SHUFFLED, WRITTEN
from tests.study.mesa.models import Animal, Fox, Hare, ran, stepping

HARES, FOXES = list(range(1, 11)), list(range(11, 21))


def two_lines(self):
    self.hares.shuffle_do("step")
    self.foxes.do("step")
    self.log.append("after")


def loop(self):
    for kind in self.agent_types:
        self.agents_by_type[kind].shuffle_do("step")
    self.log.append("after")


def loop_of_pairs(self):
    for _, agents in self.agents_by_type.items():
        agents.do(Animal.step)
    self.log.append("after")


def groups(self):
    self.agents.groupby(type).do("shuffle_do", "step")
    self.log.append("after")


def long_lines(self):
    self.agents.select(
        lambda agent: isinstance(agent, Hare),
    ).shuffle_do("step", 1)
    self.agents.select(agent_type=Fox).shuffle().do(
        "step",
        speed=2,
    )
    self.log.append("after")


def in_a_helper(self):
    def everyone(method):
        for agents in (self.hares, self.foxes):
            agents.map(method)

    everyone("step")
    self.log.append("after")


@pytest.mark.parametrize("step", [two_lines, loop, loop_of_pairs, groups, long_lines, in_a_helper])
def test_consecutive_calls_are_one_shuffle_before_the_code_that_follows(step):
    *turns, last = ran(step, MIXED).model.log
    assert (sorted(turns), last) == (HARES + FOXES, "after")
    assert sorted(turns[:10]) != HARES
    written, by_hand = ran(step, WRITTEN), stepping(step)(seed=0)
    by_hand.step()
    assert written.model.log == by_hand.log
    assert NEEDS[MIXED] in written.activation.traits
    assert ran(step, FIXED).model.log == [*HARES, *FOXES, "after"]


def a_statement(self):
    self.hares.do("step")
    self.log.append(len(self.log))
    self.foxes.do("step")


def in_the_loop(self):
    for agents in (self.hares, self.foxes):
        agents.do("step")
        self.log.append(len(self.log))


def a_condition(self):
    self.hares.do("step")
    if len(self.log) == 10:
        self.foxes.do("step")


def another_method(self):
    self.hares.do("step")
    self.foxes.select(lambda fox: len(self.log) == 10).do("rest")


def a_loop_of_another_method(self):
    for agents in [self.hares]:
        agents.do("step")
    for agents in [self.foxes.select(lambda fox: len(self.log) == 10)]:
        agents.do("rest")


@pytest.mark.parametrize(
    "step", [a_statement, in_the_loop, a_condition, another_method, a_loop_of_another_method]
)
def test_calls_with_code_between_them_are_not_mixed(step):
    written, mixed = ran(step, WRITTEN), ran(step, MIXED).model.log
    assert sorted(mixed[:10]) == HARES
    assert sorted(mixed) == sorted(written.model.log)
    assert NEEDS[MIXED] not in written.activation.traits


def test_a_loop_over_stages_mixes_within_each_stage():
    def step(self):
        for stage in ("step", "rest"):
            for agents in (self.hares, self.foxes):
                agents.do(stage)

    log = ran(step, MIXED).model.log
    assert sorted(log[:20]) == HARES + FOXES
    assert sorted(log[:10]) != HARES


def test_shuffling_draws_nothing_from_the_model():
    run = ran(lambda self: self.agents.do("step"), SHUFFLED)
    assert sorted(run.model.log) == HARES + FOXES != run.model.log
    assert run.model.random.getstate() == random.Random(0).getstate()


def test_counts_are_poisson_and_spread_over_the_step():
    model = ran(two_lines, POISSON, n=1000).model
    counts = Counter(min(agent.turns, 4) for agent in model.agents)
    expected = 2000 * np.array([*poisson.pmf(range(4), 1), poisson.sf(3, 1)])
    assert chisquare([counts[k] for k in range(5)], expected).pvalue > 0.01
    assert sum(a == b for a, b in zip(model.log, model.log[1:], strict=False)) < 20


@pytest.mark.parametrize("schedule", [MIXED, POISSON])
def test_a_removed_agent_has_no_turn_though_something_refers_to_it(schedule):
    def eat(agent):
        agent.step()
        for other in agent.model.kept:
            other.remove()

    def step(self):
        self.kept = list(self.agents)
        self.agents.select(agent_type=Hare).do(eat)
        self.agents.select(agent_type=Fox).do(eat)

    assert len(ran(step, schedule).model.log) == 1


def test_questions_and_the_calls_of_agents_are_left_as_written():
    def call(agent):
        agent.model.foxes.do("step")

    def step(self):
        self.log += self.hares.map(lambda hare: hare.unique_id)
        for hare in list(self.hares)[:1]:
            call(hare)

    run = ran(step, POISSON)
    assert run.model.log == HARES + FOXES
    assert not run.activation.places


def test_poisson_refuses_stages_that_start_late():
    def step(self):
        self.agents.do("step")
        if self.steps == 5:
            self.agents.do("rest")

    with pytest.raises(ModelError, match=r"in stages \(step and rest\)"):
        ran(step, POISSON, until=5)


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
@pytest.mark.parametrize("schedule", [WRITTEN, FIXED, MIXED, POISSON])
def test_mesa_is_left_as_it_was_found(error, schedule):
    def found():
        classes = mesa.agent.AgentSet, type(mesa.Model().agents), mesa.Model
        shared = random.getstate(), np.random.get_state()[1].tolist(), sys.gettrace()
        return [dict(vars(cls)) for cls in classes], shared

    def fail(agent):
        raise error

    def step(self):
        for agents in (self.hares, self.foxes):
            agents.do(fail)

    before = found()
    with pytest.raises(error):
        ran(step, schedule)
    assert found() == before
