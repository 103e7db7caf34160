"""The world in compiled code: calls into the core."""

from collections.abc import Callable, Sequence
from inspect import signature
from math import nan
from types import FunctionType
from typing import Any

from evsim.compiled import layout
from evsim.compiled.compiler.agents import AgentPlans
from evsim.compiled.compiler.bridge import (
    BIT,
    F64,
    I64,
    Emitter,
    Handle,
    Plan,
    Refusal,
    Type,
    Value,
    types,
)
from evsim.compiled.compiler.emitting import (
    BOOL,
    FLOAT,
    NONE,
    declare,
    describe,
    inner,
    is_number,
    load,
    meaning,
)
from evsim.compiled.compiler.functions import FunctionPlanner
from evsim.compiled.compiler.handles import (
    CURRENT,
    RANDOM,
    WORLD,
    Agents,
    Families,
    Lattice,
    Meaning,
    Method,
    Static,
    Symbol,
)
from evsim.compiled.compiler.subset import REACHES
from evsim.compiled.core.exports import EXPORTS
from evsim.compiled.forecast import UNFORESEEN
from evsim.compiled.kinds import SHAPES, Kind
from evsim.engine.processes.timers import Timer
from evsim.engine.randomness.stream import Random
from evsim.engine.time.ticks import TICKS
from evsim.engine.world import World
from evsim.model.errors import ModelError, suggest
from evsim.model.reach import Cone, Links, Reach

# The methods that pass straight to the core, and their arguments: an agent, a number or a family.
_DIRECT = {"remove": "a", "interrupt": "a", "release": "a", "wake": "a", "move": "ann"}
_DIRECT |= {"forward": "an", "distance": "aa", "bearing": "aa", "count": "f", "is_on_duty": "a"}
_ABANDONING = ("remove", "interrupt", "off_duty", "become")  # They pass on an `abandon`'s error.
_TIMERS = ("at", "after", "every")
_DUTY = ("off_duty", "on_duty")
_METHODS = (*_DIRECT, *_TIMERS, *_DUTY, "spawn", "become", "agents", "near", "observe")
_RECORD = {"id": Kind(int), "source": Kind(int), "applied": Kind(bool), "resumes": Kind(int, True)}
_RECORD |= dict.fromkeys(("interaction", "occupancy", "outcome"), Kind(str))
_RECORD |= dict.fromkeys(("decided", "duration"), Kind(float))
_RECORD |= dict.fromkeys(("start", "end"), Kind(float, optional=True))
_WANTED = {"a": "an agent", "n": "a number", "f": "a family"}


class WorldCalls:
    def __init__(self, planner: FunctionPlanner, agents: AgentPlans) -> None:
        self._agents = agents
        self._planner = planner
        self._values = planner.values

    def attribute(self, what: Meaning, name: str) -> Plan:
        if what == CURRENT:
            if name not in _RECORD:
                raise Refusal(
                    f"compiled code has no world.current.{name}. {suggest(name, _RECORD)}"
                )
            return self._values.stored(_RECORD[name], layout.fields(layout.Current)[name].offset)
        if what == WORLD and name == "now":
            return Plan(FLOAT, _now)
        if what == WORLD and name == "current":
            return Plan(Handle(CURRENT), lambda e, k: self._core(e, "current", k))
        if what == WORLD and name == "random":
            return Plan(Handle(RANDOM), lambda e, k: k)
        known = _METHODS if what == WORLD else [n for n in vars(Random) if not n.startswith("_")]
        if name in known or (what, name) == (RANDOM, "draw"):
            return Plan(Handle(Method(what, name)), lambda e, k: k)
        if name == "set_rate":
            raise Refusal(
                "a compiled run cannot use world.set_rate. Keep the rate in a field that an Update "
                "applies."
            )
        if what == WORLD and name in ("width", "height"):
            raise Refusal(
                f"only setup, measures and timers can use world.{name}. Give it to the "
                "interaction as a parameter."
            )
        if name in ("env", "ledger", "tile", "values", "add_row", "remove_row", "rows", "stream"):
            raise Refusal(f"only setup, measures and timers can use world.{name}. Set a timer.")
        raise Refusal(f"{what} has no {name!r}. {suggest(name, known)}")

    def call(self, method: Method, args: Sequence[Type], names: Sequence[str]) -> Plan:
        name = method.name
        if method.receiver == RANDOM:
            if name == "draw":
                return Plan(FLOAT, lambda e, k: self._core(e, "draw", k))
            return self._planner.function(getattr(Random, name), [Handle(RANDOM), *args], names)
        count = len(args) - len(names)
        try:
            bound = signature(getattr(World, name)).bind(
                None, *range(count), **{key: count + i for i, key in enumerate(names)}
            )
        except TypeError as error:
            raise Refusal(f"world.{name}: {error}.") from None
        places = dict(list(bound.arguments.items())[1:])
        if name == "spawn":
            return self._spawn(args, places.get("at"), places.get("fields", {}))
        if name == "become":
            return self._become(args, places.get("fields", {}))
        if name in _DUTY:
            return self._duty(name, args, places)
        order = [*(p for p in places.values() if isinstance(p, int)), *places.get("args", ())]
        kinds = [args[place] for place in order]
        if name in _DIRECT:
            plan = self._direct(name, kinds)
        elif name == "observe":
            plan = self._observe(kinds)
        else:
            plan = self._timer(name, kinds) if name in _TIMERS else self._gather(name, kinds)
        return Plan(plan.type, lambda e, k, *values: plan.emit(e, k, *(values[p] for p in order)))

    def _direct(self, name: str, args: Sequence[Type]) -> Plan:
        casts = [_operand(name, *each) for each in zip(_DIRECT[name], args, strict=True)]

        def emit(e: Emitter, k: Value, *values: Value) -> Value:
            return self._act(e, name, k, *map(e.cast, values, args, casts))

        return Plan(declare(self._planner.unit, EXPORTS[name], exported=True).result, emit)

    def _act(self, e: Emitter, name: str, k: Value, *operands: Value) -> Value:
        if name not in _ABANDONING:
            return self._core(e, name, k, *operands)
        earlier = load(e, k, layout.Kernel, "paused")
        result = self._core(e, name, k, *operands)
        failed = e.b.and_(load(e, k, layout.Kernel, "paused"), e.b.not_(earlier))
        e.fail_if(failed, SystemError, self._planner.site([], "abandon"))
        return result

    def _duty(self, name: str, args: Sequence[Type], places: dict[str, int]) -> Plan:
        def given(parameter: str) -> Plan:
            if parameter not in places:
                default = signature(getattr(World, name)).parameters[parameter].default
                return self._planner.constant(default)
            return Plan(args[places[parameter]], lambda e, *values: values[places[parameter]])

        plans = [given(each) for each in list(signature(getattr(World, name)).parameters)[1:]]
        agent, reason, *interrupt = (plan.type for plan in plans)
        if not _is_text(reason):
            raise Refusal(f"the reason for being off duty must be text, not {describe(reason)}.")
        if interrupt not in ([], [BOOL]):
            raise Refusal(f"interrupt must be True or False, not {describe(interrupt[0])}.")
        casts = [_operand(name, "a", agent), inner(reason), *interrupt]

        def emit(e: Emitter, k: Value, *values: Value) -> Value:
            pairs = zip(plans, casts, strict=True)
            return self._act(e, name, k, *(e.cast(p.emit(e, *values), p.type, c) for p, c in pairs))

        return Plan(NONE, emit)

    def _gather(self, name: str, args: Sequence[Type]) -> Plan:
        centre, family, reach = args if name == "near" else (NONE, *args, NONE)
        kinds = [
            _operand(name, "f", family),
            *([_operand(name, "a", centre)] if name == "near" else []),
        ]
        search = self._search(reach)
        bases = [self._values.classes[number] for number in kinds[0].meaning.families]
        result = types.List(Handle(Agents(frozenset().union(*map(self._values.under, bases)))))

        def emit(e: Emitter, k: Value, *values: Value) -> Value:
            if name == "agents":
                values = (I64(0), *values, e.none())
            agent = e.cast(values[0], centre, kinds[1]) if name == "near" else values[0]
            size = search(e, values[2], k, e.cast(values[1], family, kinds[0]), agent)
            found = load(e, k, layout.Kernel, "found")
            first = e.b.mul(load(e, found, layout.Vector, "size"), I64(8))
            return e.list(result, e.b.add(load(e, found, layout.Vector, "data"), first), size)

        return Plan(result, emit)

    def _search(self, reach: Type) -> Callable[..., Value]:
        """It takes the reach's value, the kernel, the family and the centre, and gives a count."""
        what = None if isinstance(reach, types.Optional) else meaning(reach)
        if isinstance(what, Lattice):
            shape = I64(SHAPES[what.shape])
            return lambda e, word, *first: self._core(
                e, "gather_in", *first, shape, e.b.bitcast(word, F64), F64(0)
            )
        if isinstance(what, Static) and type(what.value) in SHAPES:
            angle = self._planner.read(what.value, "angle") if type(what.value) is Cone else 0
            sizes = F64(float(self._planner.read(what.value, "distance"))), F64(float(angle))
            shape = I64(SHAPES[type(what.value)])
            return lambda e, _, *first: self._core(e, "gather_in", *first, shape, *sizes)
        if isinstance(what, Static) and isinstance(what.value, Links):
            site = self._planner.site([], "links", self._planner.dependencies.index(what.value))
            return lambda e, _, *first: self._core(e, "gather_linked", *first, I64(site))
        here = meaning(reach) == Symbol(Reach)
        if not (here or reach == NONE or is_number(reach)):
            raise Refusal(f"world.near cannot take {describe(reach)}: {REACHES}")

        def search(e: Emitter, value: Value, *first: Value) -> Value:
            present, within = e.unwrap(value, reach)
            if here or reach == NONE:
                distance, within = BIT(False), F64(layout.HERE)
            else:
                distance, within = present, e.cast(within, inner(reach), FLOAT)
            within = e.b.select(present, within, F64(layout.ANYWHERE))
            return self._core(e, "gather", *first, within, distance)

        return search

    def _become(self, args: Sequence[Type], given: dict[str, int]) -> Plan:
        if not self._values.is_changing:
            raise Refusal(f"world.become cannot be used here, as {UNFORESEEN}")
        kinds = [_operand("become", *each) for each in zip("af", args, strict=False)]
        agents, stores = Agents(kinds[1].meaning.families), []
        for number in agents.families:
            fields = self._planner.dependencies.layouts[self._values.classes[number]].family.fields
            try:
                fields.values(dict.fromkeys(given), fields.names)
            except ModelError as error:
                raise Refusal(str(error)) from None
        for name, place in given.items():
            self._agents.assignment(agents, name, args[place])  # It words most refusals.
            if (column := self._agents.shared_column(agents, name)) is None:
                raise Refusal(f"{name} has different types in these families. Give it one.")
            stores.append(
                (column.offset, self._values.encoder(column.kind, args[place], name), place)
            )

        def emit(e: Emitter, k: Value, *values: Value) -> Value:
            operands = [*map(e.cast, values, args, kinds)]
            for offset, word in [(at, encode(e, values[place])) for at, encode, place in stores]:
                self._core(e, "give", k, I64(offset), word)
            return self._act(e, "become", k, *operands)

        return Plan(NONE, emit)

    def _spawn(self, args: Sequence[Type], at: int | None, fields: dict[str, int]) -> Plan:
        family = _operand("spawn", "f", args[0])
        agents = Agents(family.meaning.families)
        for number in agents.families:
            try:
                layouts = self._planner.dependencies.layouts
                layouts[self._values.classes[number]].family.fields.values(dict.fromkeys(fields))
            except ModelError as error:
                raise Refusal(str(error)) from None
        stores = {
            place: self._agents.assignment(agents, name, args[place])
            for name, place in fields.items()
        }
        where = NONE if at is None else args[at]
        pair = isinstance(where, types.BaseTuple) and len(where) == 2 and all(map(is_number, where))
        if not (pair or where == NONE or isinstance(meaning(where), Agents)):
            raise Refusal(f"at must be a point (x, y) or an agent, not {describe(where)}.")

        def emit(e: Emitter, k: Value, *values: Value) -> Value:
            point = _point(e, values[at or 0], where)
            agent = self._core(e, "spawn", k, e.cast(values[0], args[0], family), *point)
            for place, store in stores.items():
                store.emit(e, agent, values[place])
            return agent

        return Plan(Handle(agents), emit)

    def _timer(self, name: str, args: Sequence[Type]) -> Plan:
        _operand(name, "n", args[0])
        function, index = meaning(args[1]), self._planner.dependencies.index
        if not (isinstance(function, Static) and isinstance(function.value, FunctionType)):
            raise Refusal(f"world.{name} takes a module-level function, not {describe(args[1])}.")
        details = [*map(_detail, args[2:])]
        site, send = self._planner.send_to_python(args[2:], name, index(function.value), details)

        def emit(e: Emitter, k: Value, time: Value, _: Value, *values: Value) -> Value:
            send(e, *values)
            self._core(
                e, "set_timer", k, I64(site), e.cast(time, args[0], FLOAT), BIT(name == "after")
            )
            return I64(0)

        return Plan(Handle(Static(Timer)), emit)

    def _observe(self, args: Sequence[Type]) -> Plan:
        site, send = self._planner.send_to_python(args)

        def emit(e: Emitter, k: Value, *values: Value) -> Value:
            send(e, *values)
            name, number = I64(0), F64(nan)  # Python words the refusal of anything else.
            if _is_text(args[0]) and is_number(args[1]):
                (named, name), (present, value) = map(e.unwrap, values, args)
                value = e.cast(value, inner(args[1]), FLOAT)
                number = e.b.select(e.b.and_(named, present), value, number)
            self._core(e, "observe", k, I64(site), name, number)
            return e.none()

        return Plan(NONE, emit)

    def _core(self, e: Emitter, name: str, *args: Value) -> Value:
        return e.call(declare(self._planner.unit, EXPORTS[name], exported=True), args, linked=True)


def _operand(method: str, wanted: str, given: Type) -> Any:
    """The type to cast an argument to. A None that may turn up at run time raises then."""
    expected = {"a": Agents, "f": Families}.get(wanted)
    if not (isinstance(meaning(given), expected) if expected else is_number(given)):
        raise Refusal(f"world.{method} takes {_WANTED[wanted]} here, not {describe(given)}.")
    return inner(given) if expected else FLOAT


def _detail(kind: Type) -> bool | list[int]:
    """Of a timer's argument: the families that it may be, or else whether it may be None."""
    if isinstance(what := meaning(kind), Families):
        return sorted(what.families)
    return bool(kind == NONE or isinstance(kind, types.Optional))


def _is_text(kind: Type) -> bool:
    what = meaning(kind)
    return isinstance(what, Symbol) and issubclass(what.base, str)


def _now(e: Emitter, k: Value) -> Value:
    return e.b.fdiv(e.b.sitofp(load(e, k, layout.Kernel, "now"), F64), F64(TICKS))


def _point(e: Emitter, value: Value, kind: Type) -> list[Value]:
    if isinstance(kind, types.BaseTuple):
        return [e.cast(e.b.extract_value(value, i), part, FLOAT) for i, part in enumerate(kind)]
    point = [e.variable(FLOAT), e.variable(FLOAT)]
    for coordinate in point:
        e.b.store(F64(0), coordinate)
    if kind != NONE:
        present, agent = e.unwrap(value, kind)
        with e.b.if_then(present):
            for coordinate, axis in zip(point, "xy", strict=True):
                e.b.store(load(e, agent, layout.AgentState, axis), coordinate)
    return [e.b.load(coordinate) for coordinate in point]
