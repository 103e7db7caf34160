"""Opening checkpoints of format 1, which evsim 0.1 wrote.

Such a file is a series of cloudpickle's pickles, with bytecode, and with evsim's objects under the
names that they had then. All that is known of those names is here.
"""

import pickle
import sys
import typing
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from enum import Enum, EnumType
from functools import lru_cache, partial, reduce
from importlib import import_module
from inspect import getattr_static
from types import FunctionType, ModuleType, SimpleNamespace
from typing import IO, Any

from evsim.checkpoint import loading, schema
from evsim.checkpoint.saving import NUMBERED, PUBLIC_MODULES
from evsim.engine.kernel.state import AgentState, OpenRecord, Targets
from evsim.engine.processes.timers import Timer
from evsim.inspection.files import COPY, is_evsims
from evsim.inspection.imports import IMPORTS
from evsim.model.agent import Agent
from evsim.pickling import classes, values
from evsim.pickling.modules import new_module, stem_of
from evsim.pickling.originals import find_original
from evsim.pickling.unpickler import Loaded, same

# For each name: its tag, and the attributes that are not called as their fields are. `_rate` is
# the field `rate`, `own=own_rows` is the field `own_rows`, and `turn=` is dropped.
_NAMES = {
    "engine.state:State": ("agent state", "own=own_rows turn="),
    "engine.state:Activity": ("open record", ""),
    "engine.state:Group": ("targets", ""),
    "engine.timers:Timer": ("timer", "_period _function _arguments _depth="),
    "engine.updates:updates": ("run updates", ""),
    "engine.linear:Linear": ("linear", "_rate _low _high _thresholds _name"),
    "engine.linear:Line": ("linear value", ""),
    "engine.linear:crossing": ("cross level", ""),
    "engine.world:World": ("world", ""),
    "engine.records:Record": ("record", ""),
    "engine.records:Current": ("current record", ""),
    "engine.questions:Waits": ("waits", ""),
    "engine.result:Result": ("result", ""),
    "engine.witness:Candidate": ("candidate", ""),
    "engine.witness:Explanation": ("explanation", ""),
    "model.agent:Agent": ("agent", "_evsim="),
    "model.interaction:Interaction": ("interaction", "_target_bounds"),
    "model.interaction:Occupancy": ("occupancy", ""),
    "model.row:Row": ("row", ""),
    "model.row:WhenBusy": ("when busy", ""),
    "model.row:Update": ("update", ""),
    "model.model:Model": ("model", ""),
    "model.look:Look": ("look", ""),
    "model.policy:Count": ("count", ""),
    "model.policy:Draw": ("draw", ""),
    "model.policy:_Keyed": ("keyed policy", ""),
    "model.policy:Best": ("best", ""),
    "model.policy:AllBest": ("all best", ""),
    "model.policy:Weighted": ("weighted", ""),
    "model.policy:Filtered": ("filtered", ""),
    "model.reach:Reach": ("reach", ""),
    "model.reach:Shape": ("shape", ""),
    "model.reach:Cone": ("cone", ""),
    "model.reach:Moore": ("moore", ""),
    "model.reach:VonNeumann": ("von neumann", ""),
    "model.reach:Links": ("links", ""),
    "model.space:Space": ("space", "_y_down"),
    "space.geometry:Torus": ("torus", ""),
    "space.geometry:Box": ("box", ""),
    "model.errors:EvsimError": ("error", ""),
    "model.errors:ModelError": ("model error", ""),
    "model.errors:ModelWarning": ("model warning", ""),
    "library:Wander": ("wander", ""),
    "library:Approach": ("approach", ""),
    "library:Flee": ("flee", ""),
    "library:Eat": ("eat", ""),
    "library:Die": ("die", ""),
    "library:Reproduce": ("reproduce", ""),
    "library:_Transfer": ("transfer", ""),
    "library:Take": ("take", ""),
    "library:Drop": ("drop", ""),
    "minds.graphs.graph:ActivityGraph": ("activity graph", "_activities _next_values _order"),
    "minds.graphs.activity:Activity": ("activity", ""),
    "minds.graphs.activity:Go": ("go", ""),
    "minds.graphs.step:Step": ("activity row", ""),
    "minds.graphs.agent:GraphAgent": ("graph agent", "_attempt _updated _fired _decides_first"),
    "minds.graphs.screen:Screen": ("screen", ""),
    "minds.contexts.agents:Staged": ("context agent", "_role _staged _at"),
    "minds.contexts.agents:Resource": ("resource", "_label _missed _act"),
    "minds.contexts.agents:Slot": ("slot", ""),
    "minds.contexts.agents:Actor": ("actor", "_contexts _parts _reread _dropped"),
    "minds.contexts.agents:Context": ("context", "_members _group _refused"),
    "minds.contexts.agents:Group": ("group", "_circle _tasks"),
    "minds.contexts.character:Character": ("character", "_tendency _rate _name"),
    "minds.contexts.character:Course": ("character value", ""),
    "minds.contexts.rules:Behaviour": (
        "behaviour",
        "_name _variation _when _needs _skill _modalities _takes",
    ),
    "minds.contexts.rows:Choose": ("choose row", "_families _skills"),
    "minds.contexts.rows:Perform": ("perform row", "_key _wraps _needs"),
    "minds.contexts.rows:planned": ("planned targets", ""),
    "minds.contexts.workspace:Act": ("act", ""),
    "minds.contexts.influence:forces": ("reread forces", ""),
    "store.ioda.loading:IodaMatrix": ("ioda matrix", "_binder"),
    "store.ioda.loading:IodaInteraction": ("ioda interaction", ""),
    "store.ioda.loading:Binder": ("ioda binder", ""),
    "store.ioda.loading:Patch": ("ioda patch", ""),
    "store.ioda.families:Breeds": ("ioda breeds", "_named _all"),
    "store.ioda.blocks:Block": ("ioda block", ""),
    "store.ioda.blocks:Word": ("ioda word", ""),
    "store.ioda.entries:Entry": ("ioda entry", ""),
    "store.ioda.text:Place": ("ioda place", ""),
    "store.ioda.primitives:Primitive": ("ioda primitive", ""),
    "store.ioda.primitives:Key": ("ioda key", ""),
    "store.ioda.primitives:Tests": ("ioda tests", ""),
    "store.ioda.primitives:Actions": ("ioda actions", ""),
    "store.ioda.primitives:Perceived": ("ioda perceived", ""),
    "bodies.environment:Environment": ("environment", ""),
    "bodies.body:Body": ("body", "_z _heading _physics _row _effort=influence"),
    "bodies.frames:Frame": ("frame", ""),
    "bodies.influences:Move": ("move", ""),
    "bodies.influences:Push": ("push", ""),
    "bodies.listeners:Change": ("change", ""),
    "bodies.maps.reading:Projection": ("projection", ""),
    "bodies.land.ground:Ground": (
        "ground",
        "_plan _terrain=heightmap _projection width= height= origin= areas= doors= "
        "_walls= _wall_floors= _surfaces= _slabs= _steepest= _flat= _navigators=",
    ),
    "bodies.land.heightmap:Heightmap": (
        "heightmap",
        "_grid=padded_heights _closed=blocked width= height= _steepest=",
    ),
    "bodies.land.plans:Plan": ("floor plan", "fenced=edges_are_walls"),
    "bodies.land.plans:Floor": ("floor", "cover=outline slab=without_stairs"),
    "bodies.land.stairs:Stairs": ("stairs", "up=direction label="),
    "bodies.land.goals:Goal": ("goal", ""),
    "bodies.land.navigation:Path": ("path", ""),
    "bodies.motion.physics:Physics": (
        "physics",
        "efforts=influences shut=shut_doors _touched=due_rows _all_touched=all_due "
        "_beating=refresh_set _asleep=at_rest _indexed_at _indexes=indexed spatial= "
        "on_floor= uneven= slope= slabs= period= taps= _standing= _restful=",
    ),
    "bodies.motion.physics:Physics.refresh": ("refresh bodies", ""),
    "bodies.motion.physics:Part": ("physics part", ""),
    "bodies.motion.indexes:Index": (
        "indexed discs",
        "_keys _centres _radii _current _late=added _late_keys=added_keys "
        "_late_discs=added_discs _stale=",
    ),
    "bodies.motion.table:Columns": (
        "body columns",
        "half=half_sides reach=enclosing_radius wish=wanted_velocity "
        "wish_turn=wanted_turn pace=lane_speed nose=half_length "
        "pace_gain=lane_speed_gain via=turn_track onto=next_lane left=previous_lane "
        "holds=holds_junction wanted=wanted_speed goal=stop_at offset=wanted_offset "
        "choice=wanted_lane bound_for=goal quarry=target chasing=follows_target "
        "cruise=trip_speed to_go=distance_left leeway=room_at_aim "
        "milestone=progress_point milestone_time=progress_time",
    ),
    "bodies.motion.table:Table": ("body table", "_free=free_rows _defaults _capacity="),
    "bodies.motion.efforts:Efforts": ("open influences", "_physics _on= _following="),
    "bodies.motion.efforts:Effort": (
        "influence state",
        "_start _from=start_pose _final=feedback activity=record",
    ),
    "bodies.motion.efforts:Feedback": ("feedback", ""),
    "bodies.motion.reaction:Reaction": (
        "reaction",
        "_physics _rows _whole= _missing= _elapsed= _limited= _blocked=",
    ),
    "bodies.motion.laws:Limits": ("limits", ""),
    "bodies.motion.laws:KeepOnFloor": ("keep on floor", ""),
    "bodies.motion.collisions:Collisions": ("collisions", ""),
    "bodies.motion.placing:NoRoom": ("no room", ""),
    "bodies.processes.process:Process": ("environment agent", "_physics _started"),
    "bodies.processes.doors:Door": ("door", "_turn=cycle_timer _retry=closing_timer"),
    "bodies.processes.doors:Door._cycle_to": ("cycle door", ""),
    "bodies.processes.doors:Door._try_to_shut": ("try to shut door", ""),
    "bodies.processes.fields:Field": (
        "field",
        "_amounts _reached=period_number _sources _shut=shut_doors _lattice=",
    ),
    "bodies.processes.diffusion:Diffusion": (
        "field amounts",
        "fresh=deposited _terms= _pace= _mixing= _orders=",
    ),
    "bodies.processes.fields:_Source": ("field source", ""),
    "bodies.processes.fields:_Fields": ("fields", "_followed=sources_moved_at"),
    "bodies.processes.fields:Emit": ("emit", ""),
    "bodies.roads.network:Roads": (
        "roads",
        "_nodes _side _projection width= height= _layout= _tracks= _shapes= _tree= "
        "_main= _main_ends=",
    ),
    "bodies.roads.graph:Segment": ("road segment", "_line=centre_line _nodes"),
    "bodies.roads.line:Line": ("centre line", "limits=speed_limits"),
    "bodies.roads.traffic:Traffic": (
        "traffic",
        "orders=drives stranded=stopped_in_junction roads= tracks= layout= table=",
    ),
    "bodies.roads.lanes:Lanes": ("lanes", "on=vehicles table= tracks= span= links= ring="),
    "bodies.roads.orders:Order": ("drive state", ""),
    "bodies.roads.vehicle:Vehicle": ("vehicle", "_start="),
    "bodies.roads.vehicle:Drive": ("drive", ""),
    "bodies.roads.laws:IntelligentDriver": ("intelligent driver", ""),
    "bodies.roads.laws:Following": ("following", "_table _rows"),
    "bodies.roads.junction:Junction": ("junction", "_index=number"),
    "bodies.roads.junction:Cross": ("cross junction", ""),
    "bodies.roads.junction:next_junction": ("next junction", ""),
    "bodies.roads.light:Light": ("light", "_link _next=timer"),
    "bodies.roads.light:Light._turn": ("next light phase", ""),
    "bodies.sight.frustums:Sphere": ("sphere", ""),
    "bodies.sight.frustums:Pyramid": ("pyramid", ""),
    "bodies.sight.frustums:PedestrianView": ("pedestrian view", ""),
    "bodies.sight.perception:Percept": ("percept", ""),
    "bodies.sight.perception:perceived": ("perceived", ""),
    "bodies.walking.crowds:Pedestrian": ("pedestrian", ""),
    "bodies.walking.crowds:GiveWay": ("give way", ""),
    "bodies.walking.seeking:Seek": ("seek", ""),
    "bodies.walking.trips:Trips": ("trips", "_layout=obstacles table= _ways= _areas="),
}
# What is now made again on loading. Each of these loads as a plain holder of its attributes.
_DERIVED = {
    "bodies.land.slabs:Slabs",
    "bodies.land.surfaces:Surfaces",
    "bodies.motion.walls:Walls",
    "bodies.processes.lattice:Lattice",
    "bodies.roads.layout:Layout",
    "bodies.roads.tracks:Exit",
    "bodies.roads.tracks:Tracks",
    "bodies.walking.wayfinding:Wayfinder",
}
_RENAMED = {tag: [word.partition("=") for word in words.split()] for tag, words in _NAMES.values()}


def _roads(old: dict[str, Any]) -> dict[str, Any]:
    if "_layout" not in old:  # The attributes of a subclass.
        return old
    return old | {
        "_nodes": old["_layout"].nodes,
        "_side": "left" if old["_tracks"].side > 0 else "right",
    }


def _field(old: dict[str, Any]) -> dict[str, Any]:
    if "_grid" not in old:
        return old
    physics = old["_physics"]
    old["_amounts"] = old.pop("_grid")
    return old | {"_shut": getattr(physics, schema.attribute_name("physics.shut_doors"))}


def _discs(old: dict[str, Any]) -> dict[str, Any]:
    old["_keys"], old["_centres"], old["_radii"] = old.pop("_given")
    return old


# By tag, where more than names have changed: from all the old attributes to the old that remain.
_RESHAPED: dict[str, Callable[[dict[str, Any]], dict[str, Any]]] = {
    "roads": _roads,
    "field": _field,
    "indexed discs": _discs,
    "body table": lambda old: old | {"_defaults": _made("body columns", old["_defaults"])},
}

_KINDS = {"agent": AgentState, "activity": OpenRecord, "group": Targets, "timer": Timer}
_PHASES = {-2: "end", 2: "offer", 3: "patience", 4: "decision"}
_RECORD = "id interaction occupancy source targets decided start end outcome applied"
# By tag: a frozen dataclass with slots was stored as a list of these.
_LISTED = {
    "record": _RECORD,
    "current record": f"{_RECORD} duration",
    "candidate": "row priority target name fate detail",
    "explanation": "agent name time action interaction targets record candidates needs",
}


class Reader(loading.Reader):
    def _open(self, file: IO[bytes], digests: Sequence[str | None]) -> Any:
        return _Unpickler(file, self._referred_to)

    def _referred_to(self, name: Any) -> Any:
        if not isinstance(name, str) and name[0] in _KINDS:
            name = NUMBERED[_KINDS[name[0]]], *name[1:]
        return super()._referred_to(name)

    def _model(self) -> dict[str, Any]:
        saved: dict[str, Any] = self._unpickler.load()
        origin = saved["beside"]
        self._generators = origin and origin["setup"].pop("generators", None)
        return saved | {"origin": origin, "scopes": [(each, {}) for each in saved["scopes"]]}

    def _state(self) -> dict[str, Any]:
        state: dict[str, Any] = self._unpickler.load()
        self._things_read = [*iter(self._unpickler.load, None)]
        self._unpickler.name_classes()
        depths = {id(thing): fields.get("_depth") for thing, fields in self._things_read}
        events, clock, simulation = state["events"], state["clock"], state["simulation"]
        return state | {
            "events": [
                (t, _PHASES[phase], *rest) for t, phase, *rest in events if phase in _PHASES
            ],
            "processes": [
                (*event, depths[id(event[3])] if id(event[3]) in depths else event[3]._depth)
                for event in events
                if event[1] not in _PHASES
            ],
            "tick": clock["tick"],
            "process_tick": clock["_now"],
            "soonest": clock["soonest"],
            "depth": clock["depth"],
            "generators": self._generators,
            "row_totals": [_made("row totals", totals) for totals, _ in state["rules"]],
            "waiters": [waiters for _, waiters in state["rules"]],
            "family_totals": [_made("family totals", totals) for totals in state["families"]],
            "updates": state["updates"][0],
            "update_timers": state["updates"][1],
            "removed_updates": state["retired"],
            "series": simulation["_series"],
            "last_sample": simulation["_last_row"],
            "warned": simulation["_warned"],
            "partial": simulation["_partial"],
            "attributes": {},
        }

    def _numbered(self) -> Iterator[tuple[Any, schema.Parts]]:
        for thing, old in self._things_read:
            if isinstance(thing, Timer):
                old["callbacks"] = (schema.tagged("fire timer"),) if old.pop("set") else ()
            fields, others = _converted(type(thing), old)
            if not isinstance(thing, Agent):  # A field that had its default was left out.
                layout = schema.layout_of(type(thing))
                fields = dict(zip(*layout.split(layout.held_by(thing))[:2], strict=True)) | fields
            yield thing, (tuple(fields), [*fields.values()], others)

    def _module_rows(self) -> list[tuple[Any, Any]]:
        return self._unpickler.rows  # type: ignore[no-any-return]


class _Unpickler(pickle._Unpickler):
    """The one written in Python, as only that lets an object's attributes be changed on the way."""

    dispatch = {**pickle._Unpickler.dispatch}
    stack: list[Any]

    def __init__(self, file: IO[bytes], find: Callable[[Any], Any]) -> None:
        super().__init__(file)
        self.persistent_load = find  # type: ignore[method-assign,assignment]
        self.loaded = Loaded()
        self.rows: list[tuple[Any, Any]] = []
        self._modules: dict[str, ModuleType] = {}
        self._helpers = {
            "store.snapshot:_agent": lambda *arguments: find("new agent")(*arguments),
            "store.homes:at_home": self._at_home,
            "store.pickling:_module": self._module,
            "store.pickling:_same": same,
            "store.pickling:_fill_function": _fill_function,
            "store.pickling:_view": values.view,
            "store.pickling:_cached": lambda function, options: lru_cache(**options)(function),
            "store.pickling:_shared_generator": values.shared_generator,
            "store.pickling:_enum": self._enum,
            "store.pickling:_fill": self._fill_enum,
        }
        # Each is called with cloudpickle's function of that name, and then with its arguments.
        self._around: dict[str, Any] = {
            "_make_skeleton_class": self._new_class,
            "_class_setstate": _fill_class,
            "_function_setstate": self._note_function,
            "subimport": _import,
        }

    def find_class(self, module: str, name: str) -> Any:
        if not module.startswith("evsim.") or module.startswith("evsim.scenarios"):
            found = super().find_class(module, name)
            if module.startswith("cloudpickle"):
                return partial(self._around[name], found) if name in self._around else found
            return found
        module = module.removeprefix("evsim.")
        if (place := f"{module}:{name}") in self._helpers:
            return self._helpers[place]
        if place in _DERIVED:
            return SimpleNamespace
        if place in _NAMES:
            return schema.tagged(_NAMES[place][0])
        owner, *rest = name.split(".")
        if f"{module}:{owner}" in _NAMES:
            return reduce(getattr, rest, self.find_class(f"evsim.{module}", owner))
        for public in map(import_module, PUBLIC_MODULES):
            if owner in getattr(public, "__all__", ()):
                return reduce(getattr, name.split("."), public)
        raise ImportError(f"evsim.{module}.{name} was internal to evsim 0.1")

    def name_classes(self) -> None:
        """What an annotation written as text names was not stored."""
        usual = {name: getattr(typing, name) for name in typing.__all__}
        usual |= {"typing": typing, "Agent": Agent}
        usual |= {cls.__name__: cls for cls in self.loaded.classes.values()}
        for module in self._modules.values():
            vars(module).update(usual | vars(module))

    def _new(self) -> None:
        cls, arguments = self.stack[-2:]
        made = schema.new_object(cls) if _is_tabled(cls) else cls.__new__(cls, *arguments)
        self.stack[-2:] = [made]

    def _build(self) -> None:
        thing, state = self.stack[-2:]
        kind = type(thing)
        if type(state) is tuple and len(state) == 2:  # With slots.
            state = {**(state[0] or {}), **state[1]} if _is_tabled(kind) else state
        elif type(state) is list and is_evsims(kind) and (entry := schema.entry_of(kind)):
            state = dict(zip(_LISTED[entry.tag].split(), state, strict=True))
        if not (_is_tabled(kind) and type(state) is dict):
            return pickle._Unpickler.dispatch[pickle.BUILD[0]](self)  # type: ignore[arg-type]
        self.stack.pop()
        _fill(thing, state)

    dispatch[pickle.NEWOBJ[0]] = _new  # type: ignore[assignment]
    dispatch[pickle.BUILD[0]] = _build  # type: ignore[assignment]

    def _at_home(self, home: tuple[Any, ...], kind: type, fields: dict[str, Any]) -> Any:
        _fill(copy := schema.new_object(kind), fields)
        location = True, home[0], "", *home[1:]
        row = self.persistent_load("module row")(location, copy)
        self.rows.append((location, row))
        return row

    def _module(self, identity: dict[str, Any]) -> ModuleType:
        name = identity["__name__"]
        module = self._modules.setdefault(name, new_module(name, None, stem_of(identity)))
        vars(module).update(identity)
        return module

    def _adopt(self, cls: type) -> Any:
        self.loaded.classes[len(self.loaded.classes)] = cls
        if COPY not in vars(cls) and id(cls) not in self.loaded.originals:
            type.__setattr__(cls, COPY, self._module({"__name__": cls.__module__}))
        return cls

    def _enum(self, homes: list[str], name: str, make: Any, arguments: list[Any]) -> Any:
        """This process's own if it has the same members, as two copies' would be unequal."""
        made = make(*arguments)
        for home in homes:
            live = getattr(sys.modules.get(home), name, None)
            if isinstance(live, EnumType) and _members(live) == _members(made):
                self.loaded.originals.add(id(live))
                return self._adopt(live)
        return self._adopt(made)

    def _fill_enum(self, enum: Any, state: tuple[Any, ...]) -> None:
        if id(enum) not in self.loaded.originals:
            fill, contents, attributes = state
            fill(enum, contents)
            for name, own in attributes.items():
                vars(getattr(enum, name)).update(own)

    def _new_class(
        self, theirs: Any, meta: type, name: str, bases: Any, start: Any, *rest: Any
    ) -> Any:
        if not all(isinstance(base, type) for base in bases):  # As with NamedTuple.
            return self._adopt(theirs(meta, name, bases, start, *rest))
        module = start.get("__module__", "")
        stem = stem_of(vars(self._modules[module])) if module in self._modules else ""
        original = find_original(module, stem, name, "")
        return self._adopt(classes.make_class(meta, name, bases, start, original))

    def _note_function(self, theirs: Any, function: FunctionType, state: Any) -> None:
        theirs(function, state)
        # That has reset them.
        function.__globals__["__builtins__"] = typing.cast(Any, function).__builtins__
        self.loaded.functions.append(function)


def _fill_class(theirs: Any, cls: type, state: tuple[dict[str, Any], Any]) -> None:
    body = state[0]
    if _is_tabled(cls):
        fields, body = _converted(cls, body)
        body |= {schema.attribute_name(field): value for field, value in fields.items()}
        for name, value in body.items():
            if isinstance(value, property) and is_evsims(value.fget):
                body[name] = getattr_static(cls, name)  # It was a copy of a base's.
    theirs(cls, (body, state[1]))


def _import(theirs: Any, name: str) -> Any:
    """A function's pickle lists each submodule that it might use, evsim's own included."""
    with suppress(*[ImportError] * (name.startswith("evsim.") and name not in PUBLIC_MODULES)):
        return theirs(name)
    return None


def _fill_function(function: FunctionType, state: tuple[Any, ...]) -> None:
    fill, contents, imports, _ = state
    fill(function, contents)
    function.__globals__[IMPORTS].update(imports)
    for name, module in imports.items():  # A package may have been stored before its part loaded.
        package, _, part = name.rpartition(".")
        if package in imports:
            vars(imports[package]).setdefault(part, module)


def _members(enum: Any) -> list[tuple[str, str]]:
    return [(member.name, repr(member.value)) for member in enum]


def _is_tabled(cls: type) -> bool:
    return any(map(is_evsims, cls.__mro__)) and not issubclass(cls, Enum | BaseException | tuple)


def _made(tag: str, old: dict[str, Any]) -> Any:
    _fill(thing := schema.new_object(schema.tagged(tag)), old)
    return thing


def _fill(thing: Any, old: dict[str, Any]) -> None:
    fields, others = _converted(type(thing), old)
    schema.fill_object(thing, (tuple(fields), [*fields.values()], others))


def _converted(cls: type, old: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields by their full names, and the modeller's own attributes."""
    entries = [e for base in cls.__mro__ if is_evsims(base) and (e := schema.entry_of(base))]
    fields, old = dict[str, Any](), dict(old)
    for entry in entries:
        old = _RESHAPED[entry.tag](old) if entry.tag in _RESHAPED else old
    for entry in entries:
        sources = {
            f: f.rpartition(".")[2] for f in schema.pairs(entry, f"{entry.fields} {entry.optional}")
        }
        for attribute, renamed, name in _RENAMED.get(entry.tag, ()):
            if renamed and not name:
                old.pop(attribute, None)
            else:
                sources[f"{entry.tag}.{name or attribute.lstrip('_')}"] = attribute
        fields |= {field: old.pop(source) for field, source in sources.items() if source in old}
    if old and not schema.layout_of(cls).extensible:
        raise schema.TableError(f"{cls.__name__} has no field for {next(iter(old))} of format 1.")
    return fields, old
