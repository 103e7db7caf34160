"""A paused simulation as a series of pickles.

Agents, records, timers and streams are numbered, and each one's fields come in a later pickle, so
that a long chain of them does not nest. A compiled kernel is stored as the Python kernel's objects:
`evsim.compiled.host` translates both ways.
"""

import pickle
import sys
from collections.abc import Iterable, Iterator
from enum import Enum
from functools import cached_property
from inspect import ismethod
from operator import getitem
from types import FunctionType, GeneratorType, MethodType, ModuleType
from typing import IO, Any

from simpy.events import PENDING

from evsim.checkpoint import schema
from evsim.checkpoint.namesakes import module_rows
from evsim.checkpoint.schema import Parts, entry_of, is_modellers, layout_of
from evsim.engine.kernel.activation import DECISION, END, OFFER, PATIENCE, RATE
from evsim.engine.kernel.kernel import Kernel
from evsim.engine.kernel.state import AgentState, Family, OpenRecord, Rule, Targets
from evsim.engine.processes.timers import Timer
from evsim.engine.randomness.shared_generators import SharedGenerators
from evsim.engine.randomness.streams import Stream
from evsim.engine.world import World
from evsim.inspection.classes import is_own_class
from evsim.inspection.files import is_evsims, is_own
from evsim.inspection.parts import library_of
from evsim.model.agent import Agent
from evsim.model.errors import EvsimError
from evsim.model.row import Row, Update
from evsim.pickling.pickler import Call, Pickler
from evsim.pickling.sets import arrange, arrangement_of
from evsim.pickling.unpickler import same
from evsim.simulation import Simulation

PHASES = {END: "end", OFFER: "offer", PATIENCE: "patience", DECISION: "decision"}
NUMBERED = {
    AgentState: "agent state",
    OpenRecord: "open record",
    Targets: "targets",
    Timer: "timer",
    Stream: "stream",
}
PUBLIC_MODULES = (
    *("evsim", "evsim.bodies", "evsim.library", "evsim.minds", "evsim.scenarios"),
    "evsim.service",
)


class Unsaveable(EvsimError):
    """A value in the model that cannot be written."""


def fixtures(simulation: Simulation) -> dict[str, Any]:
    """The objects that a model may hold, of which every simulation has its own."""
    kernel, world = simulation._evsim.kernel, simulation._evsim.world
    own = {"env": kernel.env, "random": kernel.random, "ledger": world.ledger}
    return {**own, "world": world, "simulation": simulation}


def new_agent(cls: type[Agent], state: AgentState) -> Agent:
    agent = object.__new__(cls)
    agent._evsim = state
    return agent


def module_row(location: Any, copy: Any) -> Any:
    """Stands in a pickle for the reader's own, as `new_agent` does."""


class _PythonSnapshot:
    """What is saved of the Python kernel. `CompiledSnapshot` gives the same for a compiled one."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    def present(self) -> dict[str, Any]:
        kernel, due = self._kernel, self._kernel.rates.next
        return {
            "events": [event for event in kernel.activation.pending() if event[1] != RATE],
            "next_try": due and (due.tick,),
            "rate_clocks": kernel.rates.clocks,
            "living": [*kernel.matrix.family(Agent).members],
            "spawned": kernel.spawned,
            "family_order": (kernel.order.named, kernel.order.ranks),
            "own_update_timers": kernel.updates.own_timers,
            "lost_writes": dict(kernel.rounds.lost),
            "next_record": kernel.ledger.next_id,
            "holds": [*kernel.ledger.holds],
            "waiters": [[*rule.waiters] for rule in kernel.matrix.rules],
        }

    def state_of(self, agent: Any) -> Any:
        return agent._evsim

    def fields_of(self, agent: Agent) -> dict[str, Any]:
        return vars(agent)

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
        super().__init__(file, as_source=True)
        self._simulation = simulation
        kernel: Any = simulation._evsim.kernel
        self.references |= {id(value): name for name, value in fixtures(simulation).items()}
        self.references |= {id(PENDING): "pending", id(schema.tagged): "tagged"}
        self.references |= {id(new_agent): "new agent", id(module_row): "module row"}
        self._module_rows = module_rows(kernel.matrix.resolve)
        self._rows: list[tuple[Any, Row | Update]] = []  # Those of them that are stored.
        self._agents: set[int] = set()
        self._sets: dict[int, set[Any]] = {}
        self._unwritten: list[Any] = []  # Numbered, and their fields still to be written.
        self._written: list[Any] = []  # Kept alive, so that no id is used twice.
        self.source: Any = _PythonSnapshot(kernel)
        self._tiles: type[Iterable[Any]] | None = None
        self._hidden: dict[int, type] = {}  # The class that each of a compiled run's stands for.
        if simulation._evsim.compiled:
            from evsim.compiled.host.proxies import AgentSequence
            from evsim.compiled.host.saving import CompiledSnapshot

            self.source, self._tiles = CompiledSnapshot(kernel), AgentSequence
            self._hidden = self.source.classes
        self._kinds = {**NUMBERED, Rule: "rule", Family: "family"}

    def write(self, origin: Any) -> None:
        matrix = self._simulation._evsim.kernel.matrix
        model = {
            "model": matrix.model,
            "rows": [(rule.row, rule.interaction) for rule in matrix.rules],
            "scopes": [(rule.scopes, rule.target_scopes) for rule in matrix.rules],
            "families": [family.cls for family in matrix.families],
            "origin": origin,
        }
        self._write(model, "the model")
        while self._write_named():  # A fork calls `model()` before anything else is loaded.
            pass
        self.dump(None)
        self._write(self._state(), "the series, the world or a SimPy event")
        while self._write_numbered() or self._write_named():
            pass
        self.finish()
        self._write_set_orders()
        self.dump(None)
        self.dump(self._rows)

    def _state(self) -> dict[str, Any]:
        simulation, run = self._simulation, self._simulation._evsim
        kernel = run.kernel
        matrix, clock, history = kernel.matrix, kernel.clock, kernel.ledger.history
        present, updates = self.source.present(), kernel.updates
        events, agents = present.pop("events"), run.agent_samples
        return {
            **present,
            "events": [(t, PHASES[phase], *rest) for t, phase, *rest in events if phase in PHASES],
            "processes": [(*e, e[3]._evsim_depth) for e in events if e[1] not in PHASES],
            "tick": clock.tick,
            "process_tick": clock.process_tick,
            "soonest": clock.soonest,
            "depth": clock.depth,
            "next_event": clock.posted,
            "streams": (kernel.streams.setup, kernel.streams.named),
            "generators": (run.generators or SharedGenerators()).state,
            "row_totals": [*map(kernel.ledger.row_totals, matrix.rules)],
            "family_totals": [*map(kernel.ledger.family_totals, matrix.families)],
            "tallies": kernel.ledger.take_tallies(),
            "roles": history.roles if history else {},
            "updates": updates.actions,
            "removed_updates": updates.removed,
            "update_timers": updates.timers,
            "declared_processes": run.processes,
            "motion": kernel.population.motion,
            "series": run.series,
            "last_sample": run.last_sample,
            "agent_samples": agents and (agents.members, agents.last),
            "no_statistics": run.no_statistics,
            "warned": run.warned,
            "partial": run.partial,
            "attributes": {name: _added_to(each) for name, each in fixtures(simulation).items()},
        }

    def _write_numbered(self) -> bool:
        batch, self._unwritten = self._unwritten, []
        self._written += batch
        for thing in batch:
            self._write((thing, self._parts(thing)), thing)
        return bool(batch)

    def _write_set_orders(self) -> None:
        """Last, as an item may need its fields to be hashed."""
        found = [(items, arrangement_of(items)) for items in self._sets.values()]
        self.dump([Call(arrange, items, [*items], how) for items, how in found if how])

    def _write_named(self) -> bool:
        try:
            return self.write_named()
        except (pickle.PickleError, TypeError, AttributeError, RecursionError) as error:
            raise EvsimError(f"Cannot save a variable that the model names: {error}.") from None

    def persistent_id(self, value: Any) -> Any:
        # Speed: every number and every name comes through here.
        if (kind := type(value)) is str:
            self.namespaces.texts.add(value)
            return None
        if kind is set:
            self._sets[id(value)] = value
        if (known := self.references.get(id(value))) or kind not in self._kinds:
            return known
        name = self._kinds[kind]
        reference: tuple[str, int, int | None]
        if name in ("rule", "family"):
            reference = name, value.index if name == "rule" else value.number, None
        else:
            agent_id = value.id if isinstance(value, AgentState) else None
            reference = name, len(self.references), agent_id
            self._unwritten.append(value)
        self.references[id(value)] = reference
        return reference

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if isinstance(value, Agent):
            return self._agent(value)
        if id(value) in self._hidden:
            return same, (self._hidden[id(value)],)
        if isinstance(value, type | FunctionType):
            return self._definition(value) or super().reducer_override(value)
        if isinstance(value, ModuleType) and not is_own(value):
            if value.__name__.startswith("evsim.") and value.__name__ not in PUBLIC_MODULES:
                raise Unsaveable(f"the module {value.__name__}, which is internal to evsim")
        elif kind is self._tiles:
            return list, (), None, iter(value)
        elif kind is GeneratorType:
            return _ended_process(value)
        elif any(map(is_evsims, kind.__mro__)) and (reduced := self._instance(value)):
            return self._module_row(value, reduced) if id(value) in self._module_rows else reduced
        return super().reducer_override(value)

    def method(self, method: MethodType) -> Any:
        function, owner = method.__func__, method.__self__
        if isinstance(function, FunctionType) and is_evsims(function) and entry_of(function):
            return MethodType, (function, owner)
        if is_evsims(function) and function.__name__.startswith("_"):
            raise schema.TableError(f"The method {function.__qualname__} has no tag.")
        if owner is self._simulation._evsim.world:
            return getattr, (owner, method.__name__)  # Each kernel's world has its own.
        return super().method(method)

    def class_attributes(self, cls: type, body: dict[str, Any]) -> dict[Any, Any]:
        bases = [base for base in cls.__mro__ if is_evsims(base)]
        if not bases:
            return body
        fields, stored = layout_of(cls).fields, {}
        for name, value in body.items():
            if isinstance(value, property | cached_property):
                holders = (base for base in bases if vars(base).get(name) is value)
                value = next((Call(schema.inherited, base, name) for base in holders), value)
            stored[Call(schema.attribute_name, fields[name]) if name in fields else name] = value
        return stored

    def _definition(self, value: Any) -> Any:
        """For one of evsim's classes or functions: its tag, or else its public name."""
        copied = is_own_class(value) if isinstance(value, type) else not library_of(value)
        if not is_evsims(value) or (copied and isinstance(value, FunctionType)):
            return None
        if entry := entry_of(value):
            return schema.tagged, (entry.tag,)
        owner, _, name = value.__qualname__.rpartition(".")
        for module in filter(None, map(sys.modules.get, PUBLIC_MODULES)):
            if (owner or name) in getattr(module, "__all__", ()) and not name.startswith("_"):
                holder = getattr(module, owner) if owner else module
                if getattr(holder, name, None) is value:
                    return getattr, (holder, name)
        raise Unsaveable(f"{value.__module__}.{value.__qualname__}, which is internal to evsim")

    def _instance(self, value: Any) -> Any:
        kind: Any = type(value)
        if isinstance(value, Enum):
            return getitem, (kind, value.name)
        if isinstance(value, World | Simulation):
            raise Unsaveable("another simulation, or its world")
        if kind.__reduce__ is not object.__reduce__:
            return None  # It says how, and whatever it names is checked in turn.
        if is_evsims(kind) and not entry_of(kind):
            raise Unsaveable(f"a {kind.__name__}, which is internal to evsim")
        if isinstance(value, tuple):
            return schema.new_tuple, (kind, layout_of(kind).split(value._asdict()))  # type: ignore[attr-defined]
        return schema.new_object, (kind,), self._parts(value), None, None, schema.fill_object

    def _module_row(self, row: Row | Update, reduced: Any) -> Any:
        location = self._module_rows[id(row)]
        self._rows.append((tuple(location), row))
        if location.installed:  # That module's functions go on using its own.
            return module_row, (tuple(location), _Reduced(reduced))
        return reduced

    def _agent(self, agent: Agent) -> Any:
        if agent._evsim.family.kernel is not self._simulation._evsim.kernel:
            raise Unsaveable(f"{agent!r}, an agent of another simulation")
        if id(agent) not in self._agents:
            self._agents.add(id(agent))
            self._unwritten.append(agent)
        reduced = new_agent, (agent.__class__, self.source.state_of(agent))
        if not _hashes_itself(agent):
            return reduced
        # It needs these before it can go back into a set.
        held = {name: value for name, value in self._held_by(agent).items() if _is_key(value)}
        return *reduced, layout_of(agent.__class__).split(held), None, None, schema.fill_object

    def _parts(self, thing: Any) -> Parts:
        given = thing.arguments if isinstance(thing, Timer) else ()
        if given and given[0] is not self._simulation._evsim.world:
            raise EvsimError(f"Cannot save {thing!r}: it belongs to another simulation.")
        return layout_of(thing.__class__).split(self._held_by(thing))

    def _held_by(self, thing: Any) -> dict[str, Any]:
        if isinstance(thing, Agent):
            return layout_of(thing.__class__).held_by(thing, self.source.fields_of(thing))
        if is_modellers(type(thing).__getstate__) and type(state := thing.__getstate__()) is dict:
            return state
        return layout_of(type(thing)).held_by(thing)

    def _write(self, value: Any, holder: object) -> None:
        try:
            self.dump(value)
        except Unsaveable as error:
            raise EvsimError(f"Cannot save {error}.") from None
        except (pickle.PickleError, TypeError, AttributeError, RecursionError) as error:
            culprit = self._culprit(holder, error)
            raise EvsimError(f"Cannot save a value that {culprit} holds: {error}.") from None

    def _culprit(self, holder: object, error: Exception) -> str:
        """The holder of what cannot be pickled, with the field if the error names its type."""
        if isinstance(holder, Agent):
            for name, field in self._held_by(holder).items():
                if f"{type(field).__name__}'" in str(error):
                    return f"the field {name} of {holder!r}"
        return str(holder)


class _Reduced(Call):
    """Loads as a second object, made as that reduction says."""

    def __init__(self, reduced: tuple[Any, ...]) -> None:
        self._reduced = reduced


def _added_to(fixture: Any) -> dict[str, Any]:
    """What the modeller keeps on it, as in `world.sales = 0` and `env.beds = Resource(env)`."""
    own = schema.assigned_by(type(fixture))
    return {
        name: value
        for name, value in getattr(fixture, "__dict__", {}).items()
        if not (name in own or name.startswith("_evsim"))
        and not (ismethod(value) and isinstance(value.__func__, type))
    }


def _ended_process(generator: Any) -> Any:
    if generator.gi_frame is None:
        return type(None), ()
    code = generator.gi_code
    raise Unsaveable(
        f"the running generator {code.co_name} ({code.co_filename}, line "
        f"{generator.gi_frame.f_lineno}). Python cannot save a generator, so write a SimPy "
        "process as a function that sets its own next call with world.after"
    )


def _hashes_itself(value: Any) -> bool:
    method: Any = type(value).__hash__
    return method not in (None, object.__hash__, Agent.__hash__)


def _is_key(value: Any) -> bool:
    if isinstance(value, tuple | frozenset):
        return all(map(_is_key, value))
    return _hashes_itself(value) and not (isinstance(value, Agent) or ismethod(value))
