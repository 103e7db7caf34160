"""A paused simulation as a series of pickles, and back.

The kernel's objects are stored as numbered dictionaries of named fields, never as instances. So
the kernel's classes may change, and a long chain of agents does not nest. Renaming one of those
fields, or a function here that a pickle calls, changes the checkpoint format. So does
changing a field's default, as a field that has its default is left out.

A compiled kernel is stored as the same objects. `evsim.compiled.host` translates both ways.
"""

import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict
from enum import Enum
from heapq import heappush
from itertools import count
from operator import attrgetter
from types import GeneratorType, MemberDescriptorType, MethodType
from typing import IO, Any

from simpy.events import PENDING

from evsim.engine.activation import END, OFFER
from evsim.engine.family import Family
from evsim.engine.kernel import Kernel
from evsim.engine.randomness import agent_salt
from evsim.engine.rule import Rule
from evsim.engine.state import Activity, Group, MovingState, State
from evsim.engine.tally import FamilyTally, RowTally
from evsim.engine.timers import Timer
from evsim.engine.world import World
from evsim.model.agent import Agent
from evsim.model.errors import EvsimError
from evsim.model.interaction import Interaction
from evsim.model.model import Model
from evsim.simulation import Simulation
from evsim.store.homes import at_home, homes, sparing_homes
from evsim.store.pickling import Pickler, _enum, _same, hashed_fields, own_code_by_value

_KINDS: dict[type, str] = {State: "agent", Activity: "activity", Group: "group", Timer: "timer"}
_KINDS[MovingState] = "agent"  # Its Motion takes it up again when it is loaded.
_TIMER = ("_period", "_function", "_arguments", "_depth")
_CLOCK = ("tick", "_now", "soonest", "depth")
_SIMULATION = ("_series", "_last_row", "_warned", "_partial")
_OUTCOME = 7  # Its place in a record's row.

# Given the model, the running rows and what was saved beside them, may alter the rows.
Revise = Callable[[Model, list[Any], Any], None]


class Unsaveable(EvsimError):
    """A value in the model that cannot be written."""


def _fixtures(simulation: Simulation) -> dict[str, Any]:
    """The objects that a model may hold, of which every simulation has its own."""
    world = simulation.world
    own = {name: getattr(world, name) for name in ("env", "random", "ledger")}
    return {**own, "world": world, "simulation": simulation, "pending": PENDING}


def _agent(cls: type[Agent], state: State) -> Agent:
    agent = object.__new__(cls)
    agent._evsim = state
    return agent


class _Plain:
    """What is saved of the Python kernel. `Likeness` gives the same for a compiled one."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    def present(self) -> dict[str, Any]:
        kernel = self._kernel
        return {
            "events": kernel.activation.pending(),
            "living": [*kernel.definition.family(Agent).members],
            "spawned": kernel._spawned,
            "next_record": kernel.ledger._next_id,
            "holds": [*kernel.ledger.holds],
            "waiters": [[*rule.waiters] for rule in kernel.definition.rules],
        }

    def state_of(self, agent: Any) -> Any:
        return agent._evsim

    def fields_of(self, agent: Any, own: dict[str, Any]) -> dict[str, Any]:
        return own

    def records(self) -> Iterator[Any]:
        history = self._kernel.ledger.history
        assert history is not None
        entries = history.entries
        return (None if id in history.open else entries.raw(id) for id in range(len(entries)))

    def lives(self) -> Iterator[Any]:
        history = self._kernel.ledger.history
        assert history is not None
        return map(history.lives.raw, range(len(history.lives)))


class Writer(Pickler):
    def __init__(self, file: IO[bytes], simulation: Simulation) -> None:
        super().__init__(file)
        self._simulation = simulation
        self._names = {id(value): name for name, value in _fixtures(simulation).items()}
        self._homes = homes()
        self._numbers: dict[int, tuple[Any, ...]] = {}  # By id: a kind, a number and an agent's id.
        self._unwritten: list[Any] = []  # Numbered, and their fields still to be written.
        self._written: list[Any] = []  # Kept alive, so that no id is used twice.
        kernel: Any = simulation._kernel
        self.source: Any = _Plain(kernel)
        self._hidden: dict[int, type] = {}  # The class that each of a compiled run's stands for.
        self._tiles: type[Iterable[Any]] | None = None
        if simulation._compiled:
            from evsim.compiled.host.proxies import Agents
            from evsim.compiled.host.saving import Likeness

            self.source, self._tiles = Likeness(kernel), Agents
            self._hidden = {id(family.proxy): family.cls for family in kernel.families}
        definition = kernel.definition
        self._parts = {Rule: "rule", Family: "family"}
        self._parts |= {definition._new_rule: "rule", definition._new_family: "family"}
        self._special = {*_KINDS, *self._parts, *map(type, _fixtures(simulation).values())}

    def write(self, beside: Any) -> None:
        with own_code_by_value():
            self._write_all(beside)

    def _write_all(self, beside: Any) -> None:
        simulation = self._simulation
        kernel = simulation._kernel
        definition, clock, ledger = kernel.definition, kernel.clock, kernel.ledger
        families = definition.numbered
        code = {
            "model": definition.model,
            "rows": [(rule.row, rule.interaction) for rule in definition.rules],
            "scopes": [rule.scopes for rule in definition.rules],
            "target_scopes": [rule.target_scopes for rule in definition.rules],
            "families": [family.cls for family in families],
            "beside": beside,
        }
        self._write(code, "the model")
        present = self.source.present()
        tallies = [asdict(rule.tally) for rule in definition.rules]
        state = {
            "simulation": {name: getattr(simulation, name) for name in _SIMULATION},
            "clock": {name: getattr(clock, name) for name in _CLOCK},
            "next_event": next(clock._eid),
            "random": kernel.random._position(),
            "roles": ledger.history.roles if ledger.history else {},
            "updates": (simulation.world._updates.actions, simulation.world._updates.timers),
            "motion": definition.motion,
            "retired": simulation.world._updates.retired,
            "rules": [*zip(tallies, present.pop("waiters"), strict=True)],
            "families": [asdict(family.tally) for family in families],
            **present,
        }
        self._write(state, "the series or a SimPy event")
        while self._unwritten:
            batch, self._unwritten = self._unwritten, []
            self._written += batch
            for thing in batch:
                self._write((thing, self._fields(thing)), thing)
        self._write(None, "")
        self._write([c for c in self.classes if issubclass(c, Agent | Interaction)], "")

    def persistent_id(self, value: Any) -> Any:
        kind = type(value)
        if kind not in self._special:  # Speed: every number and every name comes through here.
            return None
        if known := self._numbers.get(id(value)):
            return known
        if kind in _KINDS:
            return self._enter(value, _KINDS[kind], value.id if isinstance(value, State) else None)
        if part := self._parts.get(kind):
            name = part, value.index if part == "rule" else value.number, None
            return self._numbers.setdefault(id(value), name)
        return self._names.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Agent):
            if value._evsim.family.definition is not self._simulation._kernel.definition:
                raise Unsaveable(f"{value!r}, an agent of another simulation")
            if id(value) not in self._numbers:
                self._enter(value, "", None)
            arguments = value.__class__, self.source.state_of(value)
            return _agent, arguments, hashed_fields(value, self._fields)
        if type(value) is MethodType and value.__self__ is self._simulation.world:
            return getattr, (value.__self__, value.__name__)  # Each kernel's world has its own.
        if id(value) in self._hidden:
            return _same, (self._hidden[id(value)],)
        if type(value) is self._tiles:
            return list, (), None, iter(value)
        if id(value) in self._homes:
            return at_home, (self._homes[id(value)], type(value), dict(vars(value)))
        if type(value) is GeneratorType:
            if value.gi_frame is None:  # A process that has ended.
                return type(None), ()
            code = value.gi_code
            raise Unsaveable(
                f"the running generator {code.co_name} ({code.co_filename}, line "
                f"{value.gi_frame.f_lineno}). Python cannot save a generator, so write a SimPy "
                "process as a function that sets its own next call with world.after"
            )
        return super().reducer_override(value)

    def _enter(self, thing: Any, kind: str, agent_id: int | None) -> tuple[Any, ...]:
        name = self._numbers[id(thing)] = kind, len(self._numbers), agent_id
        self._unwritten.append(thing)
        return name

    def _fields(self, thing: Any) -> Any:
        if type(thing) in _SLOTS:
            names, read, defaults = _SLOTS[type(thing)]
            triples = zip(names, read(thing), defaults, strict=True)
            return {name: value for name, value, default in triples if value is not default}
        if isinstance(thing, Agent):
            slots = thing.__getstate__()
            own = {**vars(thing), **(slots[1] if type(slots) is tuple else {})}
            return self.source.fields_of(thing, own)
        if thing._clock is not self._simulation._kernel.clock:
            raise EvsimError(f"Cannot save {thing!r}: it belongs to another simulation.")
        return {name: getattr(thing, name) for name in _TIMER} | {"set": bool(thing.callbacks)}

    def _write(self, value: Any, holder: object) -> None:
        try:
            self.dump(value)
        except Unsaveable as error:
            raise EvsimError(f"Cannot save {error}.") from None
        except (pickle.PickleError, TypeError, AttributeError, RecursionError) as error:
            raise EvsimError(
                f"Cannot save a value that {_culprit(value, holder, error)} holds: {error}."
            ) from None


def _culprit(value: Any, holder: object, error: Exception) -> str:
    """The holder of what cannot be pickled, with the field if the error names its type."""
    if isinstance(holder, Agent):
        for name, field in value[1].items():
            if f"{type(field).__name__}'" in str(error):
                return f"the field {name} of {holder!r}"
    return str(holder)


class Reader(pickle.Unpickler):
    """Fills a simulation that was made from an empty model."""

    def __init__(self, file: IO[bytes], simulation: Simulation) -> None:
        super().__init__(file)
        self._simulation = simulation
        self._fixtures = _fixtures(simulation)
        self._things: dict[int, Any] = {}
        self._families: list[Family] = []  # By their numbers in the saved run.
        self._named: list[type] = []  # The enums, and the families that are imported by name.
        self._definition = simulation._kernel.definition  # That which the pickles refer to.
        self._restorer = None
        if simulation._compiled:
            from evsim.compiled.host.restoring import Restorer

            self._restorer = Restorer(simulation._kernel, simulation._settings.holding)
            self._definition = self._restorer.plain

    def read(self, revise: Revise) -> Any:
        """Gives what was saved beside the simulation."""
        simulation, definition, restorer = self._simulation, self._definition, self._restorer
        code = self.load()
        model = code["model"]
        with sparing_homes(model, code["rows"]):
            revise(model, code["rows"], code["beside"])
        scopes = code.get("scopes") or [{row.source: True} for row, _ in code["rows"]]
        definition.install(model, [(*r, s) for r, s in zip(code["rows"], scopes, strict=True)])
        for rule, scopes in zip(definition.rules, code.get("target_scopes", ()), strict=False):
            rule.target_scopes = scopes
        simulation.world._space, simulation._measures = model.space, dict(model.measures)
        self._families = [*map(definition.family, code["families"])]
        state = self.load()
        while (item := self.load()) is not None:
            self._fill(*item)
        copies = self.load()
        if restorer:
            restorer.install(copies, self._named)
        for cls in copies:
            simulation._kernel.definition.brought.setdefault(cls.__name__, []).append(cls)
        self._resume(state)
        return code["beside"]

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

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if self._restorer is None:
            return found
        if module == World.__module__ and name.startswith("World."):  # In an older file.
            return getattr(type(self._simulation.world), found.__name__)
        if found is _enum:
            named = self._named  # Not through `self`, which would then be part of a cycle.

            def noting(*arguments: Any) -> Any:
                named.append(_enum(*arguments))
                return named[-1]

            return noting
        if isinstance(found, type) and issubclass(found, Agent | Enum):
            self._named.append(found)
        return self._restorer.new_agent if found is _agent else found

    def persistent_load(self, name: Any) -> Any:
        if isinstance(name, str):
            return self._fixtures[name]
        kind, number, id = name
        if kind == "rule":
            return self._definition.rules[number]
        if kind == "family":
            return self._families[number]
        if number not in self._things:
            self._things[number] = _blank(kind, id)
        return self._things[number]

    def _fill(self, thing: Any, fields: dict[str, Any]) -> None:
        if type(thing) in _SLOTS:
            if "outcome" in fields:  # The kernel compares by identity.
                fields["outcome"] = sys.intern(fields["outcome"])
            for name, value in fields.items():
                setattr(thing, name, value)
            return
        kernel = self._simulation._kernel
        if isinstance(thing, Timer):
            thing._clock, thing._on_cancel = kernel.clock, kernel.activation.note_dead
            thing.callbacks = (Timer._fire,) if fields.pop("set") else ()
        for name, value in fields.items():
            if isinstance(getattr(type(thing), name, None), MemberDescriptorType):
                object.__setattr__(thing, name, value)
            else:
                vars(thing)[name] = value

    def _resume(self, state: Mapping[str, Any]) -> None:
        simulation, kernel = self._simulation, self._simulation._kernel
        clock, rules = kernel.clock, kernel.definition.rules
        vars(simulation).update(state["simulation"])
        simulation._warned = {
            rules[s.index] if isinstance(s, Rule) else s for s in simulation._warned
        }
        vars(clock).update(state["clock"], _eid=count(state["next_event"]))
        kernel.random._go_to(state["random"])
        for family, tally in zip(self._families, state["families"], strict=False):
            family.tally = FamilyTally(**tally)
        updates = simulation.world._updates
        updates.actions, updates.timers = state.get("updates", ({}, {}))
        updates.retired = state.get("retired", {})
        if kernel.ledger.history is not None:
            kernel.ledger.history.roles = state.get("roles", {})
        activities = [thing for thing in self._things.values() if type(thing) is Activity]
        (self._restorer.restore if self._restorer else self._restore)(state, activities)
        post = self._restorer.post if self._restorer else kernel.activation.post
        for event in state["events"]:
            if END < event[1] < OFFER:
                heappush(clock._queue, event)
            else:
                post(event)

    def _restore(self, state: Mapping[str, Any], activities: Iterable[Activity]) -> None:
        kernel = self._simulation._kernel
        definition, ledger = kernel.definition, kernel.ledger
        kernel._spawned, ledger._next_id = state["spawned"], state["next_record"]
        ledger.holds = dict.fromkeys(state["holds"])
        definition.take_motion(state.get("motion"))
        definition.loading = True
        for agent in state["living"]:
            definition.add(agent)
        definition.loading = False
        for rule, (tally, waiters) in zip(definition.rules, state["rules"], strict=True):
            rule.tally, rule.waiters = RowTally(**tally), dict.fromkeys(waiters)
        if ledger.history is not None:
            ledger.history.open = {activity.id: activity for activity in activities}


def _blank(kind: str, id: int) -> Any:
    """Made by its constructor, so that a field that is newer than the file has its default."""
    nothing: Any = None
    if kind == "agent":
        return State(None, nothing, id, 0.0, 0.0, 0, 0)
    if kind == "group":
        return Group([])
    return Activity(0, nothing, nothing, 0) if kind == "activity" else object.__new__(Timer)


def _slots(kind: str, *left_out: str) -> tuple[list[str], Any, tuple[Any, ...]]:
    """The names of the fields that are stored, a way to read them all, and their defaults."""
    blank = _blank(kind, 0)
    names = [name for name in blank.__slots__ if name not in left_out]
    return names, attrgetter(*names), attrgetter(*names)(blank)


_SLOTS = {
    State: _slots("agent", "id", "levels"),
    Activity: _slots("activity"),
    Group: _slots("group"),
}
_SLOTS[MovingState] = _SLOTS[State]


def reseed(simulation: Simulation, seed: int) -> None:
    """From now on, draw other numbers and order ties otherwise."""
    kernel: Any = simulation._kernel
    # With the time, so that it is not a repeat of any run's first draws.
    kernel.random._seed([seed, kernel.clock.tick + 1])
    if simulation._compiled:
        kernel.share_random()
        return
    for agent in kernel.definition.family(Agent).members:
        agent.salt = agent_salt(kernel.random._tie_key, agent.id)
