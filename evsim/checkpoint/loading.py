"""Filling an empty simulation from the pickles that `saving` wrote."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from heapq import heappush
from itertools import count
from typing import IO, Any

from simpy.events import PENDING

from evsim.checkpoint import schema
from evsim.checkpoint.merging import Merge
from evsim.checkpoint.namesakes import Location, Namesakes, live_row
from evsim.checkpoint.saving import PHASES, fixtures, new_agent
from evsim.engine.activation import DECISION
from evsim.engine.family import Family
from evsim.engine.randomness import agent_salt
from evsim.engine.rule import Rule
from evsim.engine.shared_generators import SharedGenerators
from evsim.engine.state import Activity, Group, State
from evsim.engine.timers import Timer
from evsim.model.agent import Agent
from evsim.model.model import Model
from evsim.pickling.unpickler import Loaded, Unpickler
from evsim.simulation import Simulation

_OUTCOME = 7  # Its place in a record's row.
_PHASES = {name: phase for phase, name in PHASES.items()}

# Alters the model, given the origin that was saved beside it and the code that came with it.
Revise = Callable[[Model, Any, Loaded], Merge]


class _Unpickler(Unpickler):
    find: Callable[[Any], Any]

    def persistent_load(self, name: Any) -> Any:
        return self.find(name)


class Reader:
    def __init__(
        self,
        file: IO[bytes],
        simulation: Simulation,
        digests: Sequence[str | None],
        revise: Revise | None,
    ) -> None:
        self._simulation, self._revise = simulation, revise
        self._things: dict[int, Any] = {}
        self._families: list[Family] = []  # By their numbers in the saved run.
        self._definition = simulation._kernel.definition  # That which the pickles refer to.
        self._restorer = None
        if simulation._compiled:
            from evsim.compiled.host.restoring import Restorer

            self._restorer = Restorer(simulation._kernel, simulation._settings.holding)
            self._definition = self._restorer.plain
        self._unpickler = self._open(file, digests)
        self._unpickler.loaded.forking = revise is not None
        self._references = fixtures(simulation) | {
            "pending": PENDING,
            "loaded": self._unpickler.loaded,
            "tagged": schema.tagged,
            "new agent": self._restorer.new_agent if self._restorer else new_agent,
            "module row": partial(_module_row, revise is not None),
        }

    def read(self) -> Any:
        """Gives the origin that was saved beside the simulation."""
        simulation, definition, loaded = self._simulation, self._definition, self._unpickler.loaded
        saved = self._model()
        model, rows = saved["model"], saved["rows"]
        if merge := self._revise and self._revise(model, saved["origin"], loaded):
            for row, own in rows:
                merge.pass_on(own, row.interaction)
        scopes = saved["scopes"]
        definition.install(model, [(*r, s) for r, (s, _) in zip(rows, scopes, strict=True)])
        for rule, (_, of_targets) in zip(definition.rules, scopes, strict=True):
            rule.target_scopes = of_targets
        simulation.world._space, simulation._measures = model.space, dict(model.measures)
        self._families = [*map(definition.family, saved["families"])]
        state = self._state()
        if merge:
            for update, own in (state["updates"] | state["removed_updates"]).items():
                merge.pass_on(own, update.action)
        for thing, parts in self._numbered():
            layout = schema.layout_of(type(thing))
            layout.put(thing, layout.join(parts))
        module_rows = self._module_rows()
        if self._restorer:
            self._restorer.install()
        simulation._kernel.definition.own = Namesakes(loaded.classes.values(), module_rows)
        self._resume(state)
        del self._unpickler  # It refers to this, and holds everything that it has read.
        return saved["origin"]

    def add_past(self, records: Iterable[Any], lives: Iterable[Any]) -> None:
        """The rows of the trace, as the `Writer`'s source gave them."""
        kernel = self._simulation._kernel
        numbers = [kernel.definition.families[family.cls].number for family in self._families]
        lives = ((numbers[family], *rest) for family, *rest in lives)
        if self._restorer:
            return self._restorer.add_past(records, lives)
        history = kernel.ledger.history
        assert history is not None
        for row in records:
            if row is None:
                history.entries.reserve()
            else:
                row[_OUTCOME] = sys.intern(row[_OUTCOME])
                history.entries.append(tuple(tuple(c) if type(c) is list else c for c in row))
        for life in lives:
            history.lives.append(life)

    def get_ready(self) -> None:
        """Last of all, compile the model if that was asked for."""
        if self._restorer:
            kernel: Any = self._simulation._kernel
            kernel.program.load_as_at_first()
            kernel.get_ready()

    # The parts of the stream, in order. An older format gives them in the same form.

    def _open(self, file: IO[bytes], digests: Sequence[str | None]) -> Any:
        unpickler = _Unpickler(file, digests)
        unpickler.find = self._referred_to
        return unpickler

    def _model(self) -> dict[str, Any]:
        saved: dict[str, Any] = self._unpickler.load()
        for _ in iter(self._unpickler.load, None):
            pass
        return saved

    def _state(self) -> dict[str, Any]:
        return self._unpickler.load()  # type: ignore[no-any-return]

    def _numbered(self) -> Iterator[tuple[Any, schema.Parts]]:
        return (each for each in iter(self._unpickler.load, None) if type(each) is tuple)

    def _module_rows(self) -> list[tuple[Any, Any]]:
        return self._unpickler.load()  # type: ignore[no-any-return]

    def _referred_to(self, name: Any) -> Any:
        if isinstance(name, str):
            return self._references[name]
        kind, number, id = name
        if kind == "rule":
            return self._definition.rules[number]
        if kind == "family":
            return self._families[number]
        if number not in self._things:
            self._things[number] = self._blank(schema.tagged(kind), id)
        return self._things[number]

    def _blank(self, kind: type, id: int) -> Any:
        kernel, nothing = self._simulation._kernel, Any  # Stands for what its fields will give.
        if kind is State:
            return State(None, nothing, id, 0.0, 0.0, 0, 0)  # type: ignore[arg-type]
        if kind is Timer:
            return Timer(kernel.clock, None, print, (), kernel.activation.note_dead)
        return Group([]) if kind is Group else Activity(0, nothing, nothing, 0)  # type: ignore[arg-type]

    def _resume(self, state: Mapping[str, Any]) -> None:
        simulation, kernel = self._simulation, self._simulation._kernel
        clock, rules, updates = kernel.clock, kernel.definition.rules, simulation.world._updates
        simulation._series, simulation._last_row = state["series"], state["last_sample"]
        simulation._partial = state["partial"]
        simulation._warned = {rules[s.index] if isinstance(s, Rule) else s for s in state["warned"]}
        if state["generators"] is not None:
            simulation._generators = SharedGenerators(state["generators"])
        clock.tick, clock._now = state["tick"], state["process_tick"]
        clock.soonest, clock.depth = state["soonest"], state["depth"]
        clock._eid = count(state["next_event"])
        kernel.random._go_to(state["random"])
        for family, totals in zip(self._families, state["family_totals"], strict=False):
            family.tally = totals
        updates.actions, updates.retired = state["updates"], state["removed_updates"]
        updates.timers = state["update_timers"]
        if kernel.ledger.history is not None:
            kernel.ledger.history.roles = state["roles"]
        for name, attributes in state["attributes"].items():
            for attribute, value in attributes.items():
                setattr(self._references[name], attribute, value)
        activities = [thing for thing in self._things.values() if type(thing) is Activity]
        for activity in activities:  # The kernel compares by identity.
            activity.outcome = sys.intern(activity.outcome)
        (self._restorer.restore if self._restorer else self._restore)(state, activities)
        post = self._restorer.post if self._restorer else kernel.activation.post
        for tick, phase, order, subject in state["events"]:
            event = tick, _PHASES[phase], order, subject
            if event[1] == DECISION:
                subject.turn = event
            post(event)
        for tick, priority, order, process, depth in state["processes"]:
            process._depth = depth
            heappush(clock._queue, (tick, priority, order, process))

    def _restore(self, state: Mapping[str, Any], activities: Iterable[Activity]) -> None:
        kernel = self._simulation._kernel
        definition, ledger = kernel.definition, kernel.ledger
        kernel._spawned, ledger._next_id = state["spawned"], state["next_record"]
        ledger.holds = dict.fromkeys(state["holds"])
        definition.take_motion(state["motion"])
        definition.loading = True
        for agent in state["living"]:
            definition.add(agent)
        definition.loading = False
        parts = zip(definition.rules, state["row_totals"], state["waiters"], strict=True)
        for rule, totals, waiters in parts:
            rule.tally, rule.waiters = totals, dict.fromkeys(waiters)
        if ledger.history is not None:
            ledger.history.open = {activity.id: activity for activity in activities}


def _module_row(forking: bool, location: Any, copy: Any) -> Any:
    """A fork alters rows in place, so it must have a copy."""
    return copy if forking else live_row(Location(*location), copy) or copy


def reseed(simulation: Simulation, seed: int) -> None:
    """From now on, draw other numbers and order ties otherwise."""
    kernel: Any = simulation._kernel
    # With the time, so that it is not a repeat of any run's first draws.
    entropy = [seed, kernel.clock.tick + 1]
    kernel.random._seed(entropy)
    simulation._generators = SharedGenerators.seeded(entropy)
    if simulation._compiled:
        kernel.share_random()
        return
    for agent in kernel.definition.family(Agent).members:
        agent.salt = agent_salt(kernel.random._tie_key, agent.id)
