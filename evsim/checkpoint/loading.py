"""Filling an empty simulation from the pickles that `saving` wrote."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from heapq import heappush
from typing import IO, Any, cast

from simpy.events import PENDING

from evsim.checkpoint import schema
from evsim.checkpoint.merging import Merge
from evsim.checkpoint.namesakes import Location, Namesakes, live_row
from evsim.checkpoint.saving import PHASES, fixtures, new_agent
from evsim.engine.kernel.activation import DECISION, Try
from evsim.engine.kernel.state import AgentState, Family, OpenRecord, Rule, Targets
from evsim.engine.output.agents import AgentSamples
from evsim.engine.output.statistics import TOO_OLD
from evsim.engine.processes.timers import Timer
from evsim.engine.randomness.keys import bits, label_of, word
from evsim.engine.randomness.shared_generators import SharedGenerators
from evsim.engine.randomness.streams import Stream
from evsim.engine.time.ticks import to_time
from evsim.model.agent import Agent
from evsim.model.interaction import Interaction
from evsim.model.model import Model
from evsim.model.row import Row
from evsim.pickling.unpickler import Loaded, Unpickler
from evsim.simulation import Simulation

_OUTCOME = 7  # Its place in a record's row.
_PHASES = {name: phase for phase, name in PHASES.items()}
# Of the right types for a constructor, until the stored fields replace them.
_ANY_FAMILY = Family(Agent, 0, [], None)
_ANY_RULE = Rule(0, Row(Agent, Interaction(duration=0)), Interaction(), (), None)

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
        seed: int | None,
    ) -> None:
        self._simulation, self._revise, self._seed = simulation, revise, seed
        self._things: dict[int, Any] = {}
        self._families: list[Family] = []  # By their numbers in the saved run.
        self._kernel = cast(Any, simulation._evsim.kernel)  # Of either kind.
        self._matrix = simulation._evsim.kernel.matrix  # That which the pickles refer to.
        self._unrevised: list[Any] = []  # Of a fork: the model's processes as they were saved.
        self._restorer = None
        if simulation._evsim.compiled:
            from evsim.compiled.host.restoring import Restorer

            self._restorer = Restorer(self._kernel)
            self._matrix = self._restorer.plain
        self._unpickler = self._open(file, digests)
        self.loaded: Loaded = self._unpickler.loaded
        self.loaded.forking = revise is not None
        self._references = fixtures(simulation) | {
            "pending": PENDING,
            "loaded": self.loaded,
            "tagged": schema.tagged,
            "new agent": self._restorer.new_agent if self._restorer else new_agent,
            "module row": partial(_module_row, revise is not None),
        }

    def read(self) -> Any:
        """Gives the origin that was saved beside the simulation."""
        simulation, matrix, loaded = self._simulation, self._matrix, self.loaded
        saved = self._model()
        model, rows = saved["model"], saved["rows"]
        unrevised = [*map(copy, model.processes)]
        if merge := self._revise and self._revise(model, saved["origin"], loaded):
            for row, own in rows:
                merge.pass_on(own, row.interaction)
        matrix.install(model, [(*r, *s) for r, s in zip(rows, saved["scopes"], strict=True)])
        simulation._evsim.measures = dict(model.measures)
        self._families = [*map(matrix.family, saved["families"])]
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
        simulation._evsim.kernel.matrix.resolve = Namesakes(loaded.classes.values(), module_rows)
        self._resume(state)
        simulation._evsim.processes = state.get("declared_processes", [])
        for each in simulation._evsim.processes:
            each.attach(simulation.world)
        self._unrevised = unrevised if merge else []
        del self._unpickler  # It refers to this, and holds everything that it has read.
        return saved["origin"]

    def add_past(self, records: Iterable[Any], lives: Iterable[Any]) -> None:
        """The rows of the trace, as the `Writer`'s source gave them."""
        kernel = self._kernel
        numbers = [kernel.matrix.family(family.cls).number for family in self._families]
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
        """Last of all, tell the processes of a fork, and compile the model if that was asked."""
        for each, before in zip(self._simulation._evsim.processes, self._unrevised, strict=False):
            streams = self._kernel.streams
            streams.using(streams.of(each.label), each.revise, self._simulation.world, before)
        if self._restorer:
            self._kernel.program.load_as_at_first()
            self._kernel.get_ready()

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
            return self._matrix.rules[number]
        if kind == "family":
            return self._families[number]
        if number not in self._things:
            self._things[number] = self._blank(schema.tagged(kind), id)
        return self._things[number]

    def _blank(self, kind: type, id: int) -> Any:
        if kind is Timer:
            return Timer(self._kernel, None, print, ())
        if kind is Stream:
            return Stream(0)
        agent = AgentState(None, _ANY_FAMILY, id or 0, 0.0, 0.0, 0, 0)
        if kind is OpenRecord:
            return OpenRecord(0, _ANY_RULE, agent, 0)
        return Targets([]) if kind is Targets else agent

    def _resume(self, state: Mapping[str, Any]) -> None:
        run, kernel = self._simulation._evsim, self._kernel
        clock, rules, updates = kernel.clock, kernel.matrix.rules, kernel.updates
        run.series, run.last_sample = state["series"], state["last_sample"]
        run.partial = state["partial"]
        run.no_statistics = state.get("no_statistics", TOO_OLD)
        run.warned = {rules[s.index] if isinstance(s, Rule) else s for s in state["warned"]}
        if samples := state.get("agent_samples"):
            agents = run.agent_samples = AgentSamples(kernel.matrix.model._evsim_record)
            members, agents.last = samples
            for member in members:
                agents.code(member)
        if state["generators"] is not None:
            run.generators = SharedGenerators(state["generators"])
        clock.tick, clock.process_tick = state["tick"], state["process_tick"]
        clock.now = to_time(clock.tick)
        clock.soonest, clock.depth = state["soonest"], state["depth"]
        clock.posted = state["next_event"]
        self._take_streams(state)
        if self._seed is not None:
            self._reseed(self._seed, state)
        for family, totals in zip(self._families, state["family_totals"], strict=False):
            family.totals = totals
        updates.actions, updates.removed = state["updates"], state["removed_updates"]
        updates.timers = state["update_timers"]
        for update in updates.actions if self._restorer else ():
            kernel.check_update(update)
        if kernel.ledger.history is not None:
            kernel.ledger.history.roles = state["roles"]
        for name, attributes in state["attributes"].items():
            for attribute, value in attributes.items():
                setattr(self._references[name], attribute, value)
        records = [thing for thing in self._things.values() if type(thing) is OpenRecord]
        for record in records:  # The kernel compares by identity.
            record.outcome = sys.intern(record.outcome)
        (self._restorer.restore if self._restorer else self._restore)(state, records)
        if "tallies" in state:
            kernel.ledger.put_tallies(state["tallies"])
        post = self._restorer.post if self._restorer else kernel.activation.post
        for tick, phase, order, subject in state["events"]:
            event = tick, _PHASES[phase], order, subject
            if event[1] == DECISION:
                subject.next_decision = event
            post(event)
        for tick, priority, order, process, depth in state["processes"]:
            process._evsim_depth = depth
            heappush(clock.queue, (tick, priority, order, process))

    def _take_streams(self, state: Mapping[str, Any]) -> None:
        streams = self._kernel.streams
        for thing in self._things.values():
            if type(thing) in (Stream, AgentState):
                thing.key = bits(thing.key)
        if "streams" in state:
            streams.setup, streams.named = state["streams"]
            streams.stop_run()
            return
        # Before format 3 there was one generator. What ordered an agent's ties is now its key.
        generator, ties = state["random"]
        streams.setup.key = label_of("generator", generator["state"]["state"], ties)
        for timer in self._things.values():
            if type(timer) is Timer:
                timer._evsim_take_stream()

    def _reseed(self, seed: int, state: Mapping[str, Any]) -> None:
        """From now on, draw other numbers and order ties otherwise."""
        tick, things = self._kernel.clock.tick, self._things.values()
        # With the time, so that it is not a repeat of any run's first draws.
        self._simulation._evsim.generators = SharedGenerators.seeded([seed, tick + 1])
        keyed = {thing for thing in things if type(thing) in (Stream, AgentState)}
        # Those of an older format's timers were not in the file.
        keyed |= {timer.stream for timer in things if type(timer) is Timer and timer.stream}
        for thing in keyed | {self._kernel.streams.setup}:
            thing.key = word(bits(thing.key + label_of("fork", seed, tick)), 1)
        for clock in state.get("rate_clocks", {}).values():
            clock.left = None  # It is drawn again as the run goes on.

    def _restore(self, state: Mapping[str, Any], records: Iterable[OpenRecord]) -> None:
        kernel = self._kernel
        population, ledger = kernel.population, kernel.ledger
        kernel.spawned, ledger.next_id = state["spawned"], state["next_record"]
        kernel.order.named, kernel.order.ranks = state.get("family_order", ((), {}))
        if kernel.order.named:
            run = self._simulation._evsim
            run.settings = kernel.settings = replace(run.settings, schedule=kernel.order.named)
        kernel.updates.own_timers = state.get("own_update_timers", {})
        kernel.rounds.lost.update(state.get("lost_writes", {}))
        ledger.holds = dict.fromkeys(state["holds"])
        population.take_space(kernel.matrix.model.space, state["motion"])
        population.loading = True
        for agent in state["living"]:
            population.add(agent)
        population.loading = False
        kernel.rates.clocks = state.get("rate_clocks", {})
        kernel.follow_rates()
        due = state.get("next_try")
        kernel.rates.expect(due and Try(due[0]))
        parts = zip(kernel.matrix.rules, state["row_totals"], state["waiters"], strict=True)
        for rule, totals, waiters in parts:
            rule.totals, rule.waiters = totals, dict.fromkeys(waiters)
            for wait in waiters if rule.queue else ():
                rule.queue.note(wait, wait.rank)
        if ledger.history is not None:
            ledger.history.open = {record.id: record for record in records}


def _module_row(forking: bool, location: Any, copy: Any) -> Any:
    """A fork alters rows in place, so it must have a copy."""
    return copy if forking else live_row(Location(*location), copy) or copy
