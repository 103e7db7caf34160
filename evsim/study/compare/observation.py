"""Runs a simulation for a comparison, and notes what died out and which rungs could differ."""

import time
from collections.abc import Callable, Iterator

from evsim.engine.interface import AnyKernel
from evsim.engine.kernel.kernel import Kernel
from evsim.engine.kernel.state import Family, Rule
from evsim.model.agent import Agent
from evsim.simulation import Simulation
from evsim.study.compare.replication import Design, Replication, Runaway
from evsim.study.measuring.generators import OwnGenerators
from evsim.study.measuring.run import measure

# The traits of a run, each named by what to say if no run has it.
TARGETS = "no row has a target to hold"
FAMILIES = "there is only one family"
PLAIN_TIMES = "no duration, idle time or update period is a plain number"


def observe(simulation: Simulation, design: Design) -> Replication:
    kernel = simulation._evsim.kernel
    count = kernel.population.count
    at_start = [family for family in kernel.matrix.families if count(family)]
    traits = set(_traits(kernel))
    note_returns, returned = _note_returns(kernel, at_start)
    everyone, most_agents = kernel.matrix.family(Agent), 0

    def look() -> None:
        nonlocal most_agents
        note_returns()
        if (agents := count(everyone)) > most_agents:
            most_agents = agents
            _check_growth(kernel, agents, design.most_agents)

    generators = OwnGenerators(design.model, simulation._evsim)
    started = time.process_time()
    result, measured = measure(simulation, design.until, design.warmup, design.statistics, look)
    seconds = time.process_time() - started
    # A family that only passes through, as customers do, is often absent without being extinct.
    extinct = [
        family.cls.__name__
        for family in at_start
        if not count(family) and family.cls is not Agent and family not in returned
    ]
    if not extinct and not count(everyone) and kernel.ledger.family_totals(everyone).living_area:
        extinct = [Agent.__name__]
    return Replication(
        **vars(measured),
        seconds=seconds,
        own_generators=generators.drawn(),
        extinct=extinct,
        interactions=result.interactions,
        most_agents=most_agents,
        warnings=result.warnings,
        lost_writes=result.lost_writes,
        traits=frozenset(traits.union(_traits(kernel))),
    )


def _check_growth(kernel: AnyKernel, agents: int, most: int | None) -> None:
    """Lost writes can make food from nothing, and a population that lives on it never stops."""
    if most is None or agents <= most or kernel.settings.schedule != "synchronous":
        return
    if isinstance(kernel, Kernel) and (lost := kernel.rounds.lost.most_common(1)):
        raise Runaway(
            f"By time {kernel.world.now:.12g} there are {agents:,} agents, far more than in the "
            f"first run, and writes to {lost[0][0]} have been lost in conflicts. To run it all "
            "the same, name it in --schedules."
        )


def _traits(kernel: AnyKernel) -> Iterator[str]:
    """Asked of the run and not of the model, as rows and families can arrive at any time."""
    rules, families = kernel.matrix.rules, kernel.matrix.families
    if any(rule.target is not None and not rule.instant for rule in rules):
        yield TARGETS
    # A family's totals include its subclasses', so one family and its bases all have the same.
    sizes = {
        (kernel.population.count(f), kernel.ledger.family_totals(f).living_area) for f in families
    }
    if len(sizes - {(0, 0)}) > 1:
        yield FAMILIES
    updates = [*kernel.updates.actions, *kernel.updates.removed]
    if any(not u.synchronous for u in updates) or any(
        _has_plain_time(kernel, rule) for rule in rules
    ):
        yield PLAIN_TIMES


def _has_plain_time(kernel: AnyKernel, rule: Rule) -> bool:
    if rule.duration and not callable(rule.duration):
        return True
    if rule.row.rate is not None:  # It is in no decision, so nobody idles.
        return False
    source = kernel.matrix.resolve(rule.row.source)
    kinds = [family.cls for family in kernel.matrix.families if source in family.classes]
    return any(kind.idle for kind in kinds) or any(a.idle for a in kernel.world.agents(source))


def _note_returns(
    kernel: AnyKernel, families: list[Family]
) -> tuple[Callable[[], None], set[Family]]:
    """The set fills, at each call, with the families that come back after being absent."""
    absent, returned = set[Family](), set[Family]()

    def look() -> None:
        for family in families:
            if not kernel.population.count(family):
                absent.add(family)
            elif family in absent:
                returned.add(family)

    return look, returned
