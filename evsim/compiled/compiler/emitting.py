"""Small pieces of LLVM code that the planners share."""

from collections.abc import Callable
from typing import Any, cast, get_type_hints

from llvmlite import ir as llvm

from evsim.compiled import layout
from evsim.compiled.compiler.bridge import (
    BIT,
    F64,
    I64,
    Emitter,
    Function,
    Handle,
    Type,
    Unit,
    Value,
    types,
)
from evsim.compiled.compiler.handles import Address, Meaning

INT, FLOAT, BOOL, NONE = types.int64, types.float64, types.boolean, types.none


def inner(kind: Type) -> Type:
    """A type without its None."""
    return kind.type if isinstance(kind, types.Optional) else types.unliteral(kind)


def meaning(kind: Type) -> Meaning | None:
    kind = inner(kind) if isinstance(kind, types.Type) else None
    return kind.meaning if isinstance(kind, Handle) else None


def is_integer(kind: Type) -> bool:
    found = meaning(kind)
    return found.is_integer if found else isinstance(inner(kind), types.Integer | types.Boolean)


def is_number(kind: Type) -> bool:
    return is_integer(kind) or isinstance(inner(kind), types.Float)


def describe(kind: Type) -> str:
    """A type in a modeller's words."""
    if isinstance(kind, types.Optional):
        return f"{describe(kind.type)} or None"
    plain = {INT: "int", FLOAT: "float", BOOL: "bool", NONE: "None"}
    return str(meaning(kind) or plain.get(inner(kind), kind))


def pointer(e: Emitter, base: Value, offset: Any, item: Any = I64) -> Value:
    start = e.b.inttoptr(base, llvm.IntType(8).as_pointer())
    place = e.b.gep(start, [I64(offset) if isinstance(offset, int) else offset])
    return e.b.bitcast(place, item.as_pointer())


def apart(e: Emitter, access: Value, name: str) -> Value:
    """Tell LLVM that a load or a store is of other bytes than any with another name."""
    module = e.b.module
    kind = module.add_metadata([name, module.add_metadata(["evsim"]), I64(0)])
    access.set_metadata("tbaa", module.add_metadata([kind, kind, I64(0)]))
    return access


def of_field(e: Emitter, access: Value, struct: type, name: str) -> Value:
    """A free row's link lies over the first field of some other struct."""
    return access if struct is layout.FreeRow else apart(e, access, name)


def load(e: Emitter, base: Value, struct: type, name: str) -> Value:
    """A struct's field, as a float, a truth value or a whole word."""
    offset, size, kind = layout.fields(struct)[name]
    value = e.b.load(pointer(e, base, offset, F64 if kind is float else llvm.IntType(8 * size)))
    of_field(e, value, struct, name)
    if kind is bool:
        return e.b.trunc(value, BIT)
    return value if size == 8 else e.b.sext(value, I64)


def c_function(e: Emitter, name: str, result: Any, *args: Any) -> Any:
    module = e.b.module
    return module.globals.get(name) or llvm.Function(module, llvm.FunctionType(result, args), name)


def any_of(e: Emitter, conditions: list[Value]) -> Value:
    result = BIT(False)
    for condition in conditions:
        result = e.b.or_(result, condition)
    return result


def declared_type(annotation: Any) -> Type:
    """The type that an annotation in the core stands for."""
    plain = {int: INT, Any: INT, float: FLOAT, bool: BOOL, type(None): NONE}
    return plain.get(annotation) or Handle(Address(annotation))


def declare(unit: Unit, source: Callable[..., Any], exported: bool) -> Function:
    """A function of the core."""
    hints = get_type_hints(source)
    result = declared_type(hints.pop("return"))
    symbol = layout.EXPORT_PREFIX + source.__name__ if exported else ""
    return unit.function(cast(Any, source), [*map(declared_type, hints.values())], result, symbol)


def coerce(e: Emitter, value: Value, old: Type, new: Type) -> Value:
    """As `cast`, but any word passes for any other. Only for values that are known to fit."""
    plain = [INT if isinstance(kind, Handle) else kind for kind in (old, new)]
    return e.cast(value, *plain)
