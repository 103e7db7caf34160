"""The whole section."""

from collections.abc import Iterator

from evsim.engine.kernel.kernel import Kernel
from evsim.engine.settings import schedule_name
from evsim.inspection.files import is_evsims
from evsim.loading.scenario import BuiltScenario
from evsim.minds.contexts.rows import Perform
from evsim.model.agent import Agent
from evsim.simulation import Simulation
from evsim.version import __version__
from evsim.view.odd import words
from evsim.view.odd.families import describe_families, describe_space, families_of
from evsim.view.odd.interactions import (
    describe_choices,
    describe_matrix,
    describe_rates,
    describe_undergone,
)
from evsim.view.odd.processes import describe_processes, describe_timers, describe_updates
from evsim.view.odd.schedule import describe_schedule


def process_overview(built: BuiltScenario, simulation: Simulation) -> str:
    """Of a simulation that has been set up, and has not run."""
    kernel = simulation._evsim.kernel
    assert isinstance(kernel, Kernel)
    return "\n\n".join(filter(None, _blocks(built, kernel))) + "\n"


def _blocks(built: BuiltScenario, kernel: Kernel) -> Iterator[str]:
    settings, module = kernel.settings, built.scenario.module
    rules = [rule for rule in kernel.matrix.rules if rule.hooks.listed]
    # No row need name a family that agents only become.
    classes = [each for each in vars(module).values() if isinstance(each, type)]
    declared = [cls for cls in classes if issubclass(cls, Agent) and not is_evsims(cls)]
    declared += [process.family for process in kernel.matrix.model.processes]
    # A behaviour's row has resources at both ends, which says nothing of who acts on whom.
    plain = [rule for rule in rules if not isinstance(rule.interaction, Perform)]
    families = families_of(kernel, plain, declared)
    values = [f"{words.text(key)} = {words.value(given)}" for key, given in built.values.items()]
    yield "## Process overview and scheduling"
    yield (
        f"This describes the model **{words.text(built.scenario.name)}**, following the ODD "
        f"protocol (Grimm et al. 2020).{words.summary(module)}"
    )
    yield (
        f"It runs in evsim {__version__}, on the engine *{settings.engine}* with the schedule "
        f"*{schedule_name(settings.schedule)}*."
        + (f" Its parameters are {words.listed(values)}." if values else "")
        + f" Whatever its setup draws at random is given here for the seed {settings.seed}."
    )
    yield "### Families and fields"
    yield from describe_space(kernel)
    yield from describe_families(kernel, families)
    yield "### Interactions"
    yield from describe_matrix(plain) if plain else [] if rules else ["The model has none."]
    yield from describe_choices(kernel, rules)
    if rules:
        yield "### Rates"
        yield from describe_rates(kernel, rules)
        yield "### What each family can undergo"
        yield from describe_undergone(rules, families)
    yield "### Updates"
    yield from describe_updates(kernel)
    if kernel.matrix.model.processes:
        yield "### Processes"
        yield from describe_processes(kernel)
    yield "### Timers"
    yield from describe_timers(kernel)
    yield "### Schedule"
    yield from describe_schedule(kernel, rules)
