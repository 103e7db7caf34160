"""Compiling the core: structs, vectors and the primitives."""

import operator
import typing
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

from llvmlite import ir as llvm

from evsim.compiled import layout
from evsim.compiled.compiler.bridge import (
    BIT,
    F64,
    I64,
    Emitter,
    Handle,
    Plan,
    Planner,
    Type,
    Unit,
    Value,
    compiling,
)
from evsim.compiled.compiler.emitting import (
    FLOAT,
    INT,
    NONE,
    apart,
    coerce,
    declare,
    declared_type,
    load,
    meaning,
    of_field,
    pointer,
)
from evsim.compiled.compiler.handles import Address, Static
from evsim.compiled.compiler.operators import Operators
from evsim.compiled.core import (
    activation,
    memory,
    particulars,
    pathways,
    primitives,
    queue,
    space,
    streams,
)
from evsim.compiled.core.exports import EXPORTS
from evsim.compiled.machine import Code
from evsim.compiled.target import can_be_near
from evsim.native import with_bytecode

# Speed: kept out of line, so that their callers, such as `push`, are small enough to be inlined.
_RARE = (memory.enlarge, memory.add_slab, memory.ask_host, memory.refuse)
# And these are too large for LLVM to inline unasked, though most events pass through them.
_INLINED: tuple[Any, ...] = (queue.post, queue.first_event, queue.drop_first, queue.take_first)
_INLINED += (activation.is_live, streams.count_one, space.slot_of)


def compile_core() -> Code:
    with compiling():
        unit = Unit(in_registers=True)
        unit.planner = CorePlanner(unit)
        unit.attributes = dict.fromkeys(_RARE, ("cold", "noinline"))
        unit.attributes[particulars.in_tiling] = ("noinline",)
        unit.attributes |= dict.fromkeys(_INLINED, ("alwaysinline",))
        exports = [declare(unit, source, exported=True) for source in EXPORTS.values()]
        for function in exports:
            unit.want(function)
        near = can_be_near()
        return Code(*unit.finish({function.symbol for function in exports}, near), {"near": near})


class CorePlanner(Planner):
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._operators = Operators(unit, checked=False)

    def constant(self, value: Any) -> Plan:
        if type(value) in (int, float):
            word = I64(value) if type(value) is int else F64(value)
            return Plan(INT if type(value) is int else FLOAT, lambda e, *_: word)
        return Plan(Handle(Static(with_bytecode(value))), lambda e, *_: I64(0))

    def attribute(self, owner: Type, name: str) -> Plan | None:
        what = meaning(owner)
        if isinstance(what, Static):
            return self.constant(getattr(what.value, name))
        struct = _struct(owner)
        kind = declared_type(layout.fields(struct)[name].kind)
        if offset := layout.fixed_parts(struct).get(name):
            return Plan(kind, lambda e, base: e.b.ptrtoint(pointer(e, base, offset), I64))
        return Plan(kind, lambda e, base: load(e, base, struct, name))

    def assignment(self, owner: Type, name: str, value: Type) -> Plan | None:
        struct = _struct(owner)
        assert name not in layout.fixed_parts(struct), f"{name} must be Movable."
        offset, size, kind = layout.fields(struct)[name]

        def emit(e: Emitter, base: Value, new: Value) -> None:
            new = coerce(e, new, value, FLOAT if kind is float else INT)
            new = new if size == 8 else e.b.trunc(new, llvm.IntType(8 * size))
            of_field(e, e.b.store(new, pointer(e, base, offset, new.type)), struct, name)

        return Plan(NONE, emit)

    def call(self, callee: Any, args: Sequence[Type], names: Sequence[str]) -> Plan | None:
        if callee in (operator.getitem, operator.setitem):
            return _item(args)
        if callee in (operator.rshift, operator.irshift):
            return Plan(INT, lambda e, value, places: e.b.lshr(value, places))
        what = meaning(callee)
        if not isinstance(what, Static):
            return self._operators.plan(callee, args)
        if what.value is typing.cast:
            return Plan(declared_type(args[0].meaning.value), lambda e, _, kind, value: value)
        if not isinstance(what.value, FunctionType):
            plan = self._operators.plan(what.value, args)
            return plan and Plan(plan.type, lambda e, _, *values: plan.emit(e, *values))
        source = pathways.ended if what.value is primitives.step_ended else what.value
        function = declare(self._unit, source, exported=source in EXPORTS.values())
        primitive = _PRIMITIVES.get(what.value)

        def emit(e: Emitter, _: Value, *values: Value) -> Value:
            operands = [coerce(e, *each) for each in zip(values, args, function.args, strict=True)]
            return primitive(e, *operands) if primitive else e.call(function, operands)

        return Plan(function.result, emit)


def _struct(kind: Type) -> type:
    what = meaning(kind)
    assert isinstance(what, Address), kind
    origin = typing.get_origin(what.struct)
    return layout.Vector if origin else what.struct


def _item(args: Sequence[Type]) -> Plan:
    vector = args[0].meaning.struct
    (item,) = typing.get_args(vector)
    inline = typing.get_origin(vector) is layout.Table

    def emit(e: Emitter, base: Value, index: Value, *new: Value) -> Value:
        data = load(e, base, layout.Vector, "data")
        offset = e.b.mul(index, I64(layout.sizeof(item) if inline else 8))
        if inline:
            return e.b.add(data, offset)
        place = pointer(e, data, offset)
        return apart(e, e.b.store(new[0], place) if new else e.b.load(place), "[]")

    return Plan(declared_type(item) if len(args) == 2 else NONE, emit)


def _indirect(e: Emitter, address: Value, result: Any, *args: Value) -> Value:
    kind = llvm.FunctionType(result, [arg.type for arg in args])
    return e.b.call(e.b.inttoptr(address, kind.as_pointer()), args)


def _call_hook(e: Emitter, hook: Value, *args: Value) -> Value:
    code, parameters = (load(e, hook, layout.Hook, name) for name in ("code", "parameters"))
    return _indirect(e, code, F64, parameters, *args)


def _copy_bytes(e: Emitter, to: Value, source: Value, count: Value) -> None:
    places = [pointer(e, address, 0, llvm.IntType(8)) for address in (to, source)]
    memcpy = e.b.module.declare_intrinsic("llvm.memcpy", [places[0].type, places[1].type, I64])
    e.b.call(memcpy, [*places, count, BIT(False)])


def _prefetch(e: Emitter, address: Value) -> None:
    place, i32 = pointer(e, address, 0, llvm.IntType(8)), llvm.IntType(32)
    kind = llvm.FunctionType(llvm.VoidType(), [place.type, i32, i32, i32])
    prefetch = e.b.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
    e.b.call(prefetch, [place, i32(0), i32(3), i32(1)])  # To read, and keep, as data.


_PRIMITIVES: dict[Any, Callable[..., Value]] = {
    primitives.peek: lambda e, base, offset: e.b.load(pointer(e, base, offset)),
    primitives.poke: lambda e, base, offset, value: e.b.store(value, pointer(e, base, offset)),
    primitives.copy_bytes: _copy_bytes,
    primitives.bits_of: lambda e, value: e.b.bitcast(value, I64),
    primitives.float_of: lambda e, bits: e.b.bitcast(bits, F64),
    primitives.lowest_bit: lambda e, word: e.b.cttz(word, BIT(True)),
    primitives.prefetch: _prefetch,
    primitives.call_hook: _call_hook,
    primitives.call_host: lambda e, k, *args: _indirect(
        e, load(e, k, layout.Kernel, "host"), I64, *args
    ),
    primitives.unwind: lambda e: e.fail_if(BIT(True), RuntimeError),
}
