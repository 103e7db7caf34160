"""Operators and arithmetic, with Python's results. Where no such result exists, they raise."""

import math
import operator as op
import sys
from bisect import bisect_right
from collections.abc import Callable, Sequence
from inspect import signature
from types import FunctionType
from typing import Any

from llvmlite import ir as llvm

from evsim.compiled.compiler import library
from evsim.compiled.compiler.bridge import (
    BIT,
    F64,
    I64,
    Emitter,
    Plan,
    Refusal,
    Type,
    Unit,
    Value,
    numbas_result,
    types,
)
from evsim.compiled.compiler.emitting import (
    BOOL,
    FLOAT,
    INT,
    NONE,
    any_of,
    c_function,
    describe,
    inner,
    is_integer,
    is_number,
    meaning,
)
from evsim.compiled.compiler.handles import Static, Symbol
from evsim.compiled.dependencies import TRUTH_METHODS, compares_by_identity
from evsim.compiled.kinds import code_of

OVERFLOW = "An integer went past 64 bits, the limit of compiled code. Use a float."
_SUMS = {
    op.add: "add",
    op.iadd: "add",
    op.sub: "sub",
    op.isub: "sub",
    op.mul: "mul",
    op.imul: "mul",
}
_EQUALITY = {op.eq: True, op.is_: True, op.ne: False, op.is_not: False}
_ORDER = {op.lt: "<", op.le: "<=", op.gt: ">", op.ge: ">="}
_PARTS_OF_SUM = (library.is_float, library.rounding_error, library.corrected)
_UNLIKE_NUMPY = (op.add, op.iadd, op.mul, op.imul, op.invert, op.is_, op.is_not)  # On its bool.
_ROUNDING = {
    math.floor: "floor",
    math.ceil: "ceil",
    math.trunc: "trunc",
    int: "trunc",
    round: "rint",
}
# CPython calls the C library for these too, so the bits are the same.
_C_MATH = "sqrt sin cos tan asin acos atan atan2 sinh cosh tanh exp expm1 log log1p log2 log10"
_C_MATH += " pow fabs copysign fmod erf erfc"
C_FUNCTIONS = {getattr(math, name): name for name in _C_MATH.split()}
_OVERFLOWING = ("sinh", "cosh", "exp", "expm1", "pow")
_BINARY = ("atan2", "pow", "copysign", "fmod")
_UNARY = llvm.FunctionType(F64, [F64])
_FACTORS = {math.radians: math.pi / 180, math.degrees: 180 / math.pi}
_TESTS = {math.isnan: "nan", math.isinf: "inf", math.isfinite: "finite"}


class Operators:
    """`checked` is for a modeller's code. The core checks for itself, and wraps on purpose."""

    def __init__(self, unit: Unit, checked: bool) -> None:
        self._unit = unit
        self._checked = checked
        self.unlike_numpy = ""  # Something the code does that numpy's numbers do differently.

    def plan(self, callee: Any, args: Sequence[Type]) -> Plan | None:
        if callee in (bool, op.not_, op.truth) and len(args) == 1:
            return _truth(args[0], callee is not op.not_)
        if callee in _UNLIKE_NUMPY and all(inner(kind) == BOOL for kind in args):
            self.unlike_numpy = "uses +, *, ~ or 'is' on truth values"
        if callee in (op.is_, op.is_not) and self._checked:
            _check_has_identity(*args)
        if callee in _EQUALITY:
            return _equality(args[0], args[1], callee)
        if callee in _PARTS_OF_SUM:
            return self._part_of_sum(callee, args)
        if callee is library.order_of:
            return self._library(callee, args)
        if callee is library.precedes:
            return _ordering(op.lt, args[0], args[1], sorting=True)
        if callee in _ORDER and self._checked and not all(map(is_number, args)):
            return _ordering(callee, *args)
        if args and all(map(is_number, args)):
            return self._arithmetic(callee, args)
        return self._on_sequence(callee, args) if args else None

    def _arithmetic(self, callee: Any, args: Sequence[Type]) -> Plan | None:
        whole, count = all(map(is_integer, args)), len(args)
        kind = INT if whole else FLOAT
        if callee in _SUMS and whole:
            return _on(INT, args, INT, lambda e, a, b: self._sum(e, _SUMS[callee], a, b))
        if callee in (op.neg, abs) and whole and self._checked:
            return _on(INT, args, INT, lambda e, a: self._negate(e, a, callee is abs))
        if callee in (op.lshift, op.ilshift, op.rshift, op.irshift) and whole and self._checked:
            return _on(INT, args, INT, lambda e, a, b: self._shift(e, callee, a, b))
        if callee in (op.floordiv, op.ifloordiv, divmod) and whole and self._checked:
            result = numbas_result(callee, [INT, INT])
            return _on(INT, args, result, lambda e, a, b: _floor_divide(e, callee, a, b))
        if callee in (op.truediv, op.itruediv) and whole and self._checked:
            return _on(INT, args, FLOAT, _divide)
        if callee in _ORDER and not whole and any(map(is_integer, args)) and self._checked:
            return Plan(BOOL, lambda e, *values: _compare_mixed(e, _ORDER[callee], values, args))
        if callee is op.invert and whole:
            return _on(INT, args, INT, lambda e, a: e.b.not_(a))
        if callee is range and not whole:
            raise Refusal("range takes whole numbers. Write range(int(x)).")
        if callee in (min, max) and count > 1:
            return Plan(kind, lambda e, *values: self._extreme(e, callee is min, values, args))
        if callee in _ROUNDING and count == 1:
            return _on(kind, args, INT, lambda e, a: a if whole else self._round(e, callee, a))
        if callee in (op.pow, op.ipow, pow) and count == 2:
            if whole:
                return _on(INT, args, INT, self._whole_power)
            callee = math.pow
        if callee is math.log and count == 2:
            return self._library(library.logarithm, args)
        if callee in C_FUNCTIONS and count == 1 + (C_FUNCTIONS[callee] in _BINARY):
            return _on(FLOAT, args, FLOAT, lambda e, *x: self._c_math(e, C_FUNCTIONS[callee], x))
        if callee is math.hypot:
            return _on(FLOAT, args, FLOAT, lambda e, *x: _ask_python(e, "math", "hypot", x))
        if callee is round and count == 2 and not is_integer(args[0]) and is_integer(args[1]):
            self.unlike_numpy = "rounds to a number of digits"
            return Plan(FLOAT, lambda e, *values: _round_to_digits(e, values, args))
        if callee in _FACTORS and count == 1:
            return _on(FLOAT, args, FLOAT, lambda e, a: e.b.fmul(a, F64(_FACTORS[callee])))
        if callee in _TESTS and count == 1:
            return _on(FLOAT, args, BOOL, lambda e, a: _is(e, _TESTS[callee], a))
        if callee is float and count == 1:
            return _on(FLOAT, args, FLOAT, lambda e, a: a)
        return None

    def _part_of_sum(self, callee: Any, args: Sequence[Type]) -> Plan:
        """From 3.12, sum adds back what is lost in adding a float; from 3.14, an integer too."""
        floats = library.COMPENSATED and inner(args[0]) == FLOAT
        if callee is library.is_float:
            return Plan(BOOL, lambda e, _: BIT(floats))
        if floats:
            self.unlike_numpy = "takes the sum of floats"
        if floats and (inner(args[1]) == FLOAT or sys.version_info >= (3, 14)):
            return _on(FLOAT, args, FLOAT, self._library(callee, [FLOAT, FLOAT]).emit)
        if callee is library.rounding_error:
            return Plan(FLOAT, lambda e, *_: F64(0))
        if not is_number(args[0]):
            raise Refusal(f"sum adds numbers, not {describe(args[0])}. Use a loop.")
        return Plan(args[0], lambda e, total, _: total)

    def _extreme(
        self, e: Emitter, least: bool, values: Sequence[Value], args: Sequence[Type]
    ) -> Value:
        kind = INT if all(map(is_integer, args)) else FLOAT
        best = _extreme(e, least, [e.cast(*each, kind) for each in zip(values, args, strict=True)])
        for value, given in zip(values, args, strict=True) if self._checked else ():
            e.check_exact(value, given, kind, _compare(e, "==", e.cast(value, given, kind), best))
        return best

    def _on_sequence(self, callee: Any, args: Sequence[Type]) -> Plan | None:
        items = args[0]
        if callee is op.contains:
            items, wanted = args
            if isinstance(items, types.BaseTuple):
                return _membership(items, wanted)
            if isinstance(inner(items), types.List):
                search = self._library(library.contains, (wanted, items))
                return Plan(BOOL, lambda e, items, wanted: search.emit(e, wanted, items))
        if isinstance(items, types.Tuple) and callee in ("getiter", op.getitem):
            return self._on_mixed_tuple(callee, args)
        if not isinstance(items, types.List | types.BaseTuple | types.RangeType):
            return None
        if callee is sum:
            return self._library(library.sum_of, args)
        if callee in (min, max) and len(args) == 1 and _is_tuple_of_numbers(items):

            def emit(e: Emitter, value: Value) -> Value:
                values = [e.b.extract_value(value, place) for place in range(len(items))]
                return self._extreme(e, callee is min, values, [*items])

            return Plan(INT if all(map(is_integer, items)) else FLOAT, emit)
        if callee in (min, max) and len(args) == 1 and not isinstance(items, types.BaseTuple):
            return self._library(library.least if callee is min else library.greatest, args)
        if callee is bisect_right and len(args) == 2:
            return self._library(library.place_after, args)
        if callee in (any, all):
            return self._library(library.any_of if callee is any else library.all_of, args)
        return None

    def _on_mixed_tuple(self, callee: Any, args: Sequence[Type]) -> Plan | None:
        """Numba loops over a tuple only if its items have the very same type."""
        items, common = args[0], self._unit.unify(list(args[0]))
        if common is None or not all(map(is_integer, args[1:])):
            return None
        kinds = [types.UniTuple(common, len(items)), *args[1:]]

        def emit(e: Emitter, value: Value, *others: Value) -> Value:
            parts = [
                e.widen(e.b.extract_value(value, i), kind, common) for i, kind in enumerate(items)
            ]
            return e.numbas(callee, kinds, [e.tuple(kinds[0], parts), *others])

        return Plan(numbas_result(callee, kinds), emit)

    def _library(self, source: Any, args: Sequence[Type]) -> Plan:
        defaults = [p.default for p in signature(source).parameters.values()][len(args) :]
        kinds = [INT if type(default) is int else FLOAT for default in defaults]
        function = self._unit.function(source, [*args, *kinds])
        rest = [I64(default) if type(default) is int else F64(default) for default in defaults]
        return Plan(function.result, lambda e, *values: e.call(function, [*values, *rest]))

    def _sum(self, e: Emitter, name: str, a: Value, b: Value) -> Value:
        if not self._checked:
            return getattr(e.b, name)(a, b)
        result = getattr(e.b, f"s{name}_with_overflow")(a, b)
        e.fail_if(e.b.extract_value(result, 1), OverflowError, OVERFLOW)
        return e.b.extract_value(result, 0)

    def _negate(self, e: Emitter, a: Value, only_if_negative: bool) -> Value:
        negated = self._sum(e, "sub", I64(0), a)
        return (
            e.b.select(e.b.icmp_signed("<", a, I64(0)), negated, a) if only_if_negative else negated
        )

    def _shift(self, e: Emitter, callee: Any, a: Value, places: Value) -> Value:
        e.fail_if(e.b.icmp_signed("<", places, I64(0)), ValueError, "negative shift count")
        limited = _extreme(e, True, [places, I64(63)])
        if callee in (op.rshift, op.irshift):
            return e.b.ashr(a, limited)
        result = e.b.shl(a, limited)
        too_far = e.b.and_(_compare(e, ">", places, limited), _compare(e, "!=", a, I64(0)))
        lost = _compare(e, "!=", e.b.ashr(result, limited), a)
        e.fail_if(e.b.or_(lost, too_far), OverflowError, OVERFLOW)
        return result

    def _whole_power(self, e: Emitter, base: Value, exponent: Value) -> Value:
        advice = "In compiled code, a negative power needs a float: write 2.0 ** -1, not 2 ** -1."
        e.fail_if(e.b.icmp_signed("<", exponent, I64(0)), ValueError, advice)
        return self._library(library.whole_power, (INT, INT)).emit(e, base, exponent)

    def _round(self, e: Emitter, callee: Any, a: Value) -> Value:
        if self._checked:
            e.fail_if(_is(e, "nan", a), ValueError, "cannot convert float NaN to integer")
            e.fail_if(
                e.b.fcmp_ordered(">=", _magnitude(e, a), F64(2.0**63)), OverflowError, OVERFLOW
            )
        if _ROUNDING[callee] == "trunc":
            return e.b.fptosi(a, I64)
        rounding = e.b.module.declare_intrinsic(f"llvm.{_ROUNDING[callee]}", [F64], _UNARY)
        return e.b.fptosi(e.b.call(rounding, [a]), I64)

    def _c_math(self, e: Emitter, name: str, args: Sequence[Value]) -> Value:
        if name in ("sqrt", "fabs"):
            function = e.b.module.declare_intrinsic(f"llvm.{name}", [F64], _UNARY)
        else:
            function = c_function(e, name, F64, *[F64] * len(args))
            # Or LLVM would turn pow(x, 2) into x * x, whose last bit can differ.
            function.attributes.add("nobuiltin")
        result = e.b.call(function, args)
        if self._checked:
            with e.b.if_then(e.b.not_(_is(e, "finite", result)), likely=False):
                _explain(e, name, args, result)
        return result


def _is_tuple_of_numbers(kind: Type) -> bool:
    return isinstance(kind, types.BaseTuple) and len(kind) > 0 and all(map(is_number, kind))


def _round_to_digits(e: Emitter, values: Sequence[Value], args: Sequence[Type]) -> Value:
    return _ask_python(e, "builtins", "round", [*map(e.cast, values, args, (FLOAT, INT))])


def _ask_python(e: Emitter, module: str, name: str, args: Sequence[Value]) -> Value:
    """Call a C function of CPython's own, as only that has the same last bit in every version."""
    b, word = e.b, llvm.IntType(8).as_pointer()

    def api(symbol: str, result: Any, *values: Value) -> Value:
        return b.call(c_function(e, symbol, result, *(value.type for value in values)), values)

    if (kept := b.module.globals.get(f"python.{name}")) is None:
        kept = llvm.GlobalVariable(b.module, word, f"python.{name}")
        kept.initializer = word(None)
    with b.if_then(b.icmp_unsigned("==", b.load(kept), word(None)), likely=False):
        holder = api("PyImport_AddModule", word, e.text(module))
        b.store(api("PyObject_GetAttrString", word, holder, e.text(name)), kept)
    kind = llvm.FunctionType(word, [word, word], var_arg=True)
    symbol = "PyObject_CallFunction"
    call = b.module.globals.get(symbol) or llvm.Function(b.module, kind, symbol)
    codes = "".join("d" if value.type == F64 else "L" for value in args)
    answer = b.call(call, [b.load(kept), e.text(codes), *args])
    with b.if_then(b.icmp_unsigned("==", answer, word(None)), likely=False):
        api("PyErr_Clear", llvm.VoidType())
        e.fail_if(BIT(True), OverflowError, f"The result of {name} is too large.")
    result = api("PyFloat_AsDouble", F64, answer)
    api("Py_DecRef", llvm.VoidType(), answer)
    return result


def _floor_divide(e: Emitter, callee: Any, a: Value, b: Value) -> Value:
    too_large = e.b.and_(_compare(e, "==", a, I64(-(2**63))), _compare(e, "==", b, I64(-1)))
    e.fail_if(too_large, OverflowError, OVERFLOW)
    return e.numbas(callee, [INT, INT], [a, b])


def _divide(e: Emitter, a: Value, b: Value) -> Value:
    """Python rounds the exact quotient, and so does a division of two floats that are exact."""
    e.fail_if(_compare(e, "==", b, I64(0)), ZeroDivisionError, "division by zero")
    return e.b.fdiv(e.widen(a, INT, FLOAT), e.widen(b, INT, FLOAT))


def _compare_mixed(e: Emitter, sign: str, values: Sequence[Value], args: Sequence[Type]) -> Value:
    """An integer with a float. Rounding the integer can mislead only by making the two equal."""
    a, b = (e.cast(value, kind, FLOAT) for value, kind in zip(values, args, strict=True))
    for value, kind in zip(values, args, strict=True):
        e.check_exact(value, kind, FLOAT, _compare(e, "==", a, b))
    return _compare(e, sign, a, b)


def _explain(e: Emitter, name: str, args: Sequence[Value], result: Value) -> None:
    """Raise as Python's math module does, where C gives NaN or infinity."""
    from_numbers = e.b.not_(any_of(e, [_is(e, "nan", a) for a in args]))
    e.fail_if(e.b.and_(_is(e, "nan", result), from_numbers), ValueError, "math domain error")
    from_finite = e.b.not_(any_of(e, [e.b.not_(_is(e, "finite", a)) for a in args]))
    if name == "pow":
        of_zero = e.b.and_(from_finite, e.b.fcmp_ordered("==", args[0], F64(0)))
        e.fail_if(of_zero, ZeroDivisionError, "0.0 cannot be raised to a negative power")
    if name in _OVERFLOWING:
        e.fail_if(from_finite, OverflowError, "math range error")
    else:
        e.fail_if(from_finite, ValueError, "math domain error")


def _on(kind: Type, args: Sequence[Type], result: Type, emit: Callable[..., Value]) -> Plan:
    """A plan whose operands are first cast to one type."""
    return Plan(result, lambda e, *values: emit(e, *map(e.cast, values, args, [kind] * len(args))))


def _magnitude(e: Emitter, a: Value) -> Value:
    return e.b.call(e.b.module.declare_intrinsic("llvm.fabs", [F64], _UNARY), [a])


def _is(e: Emitter, test: str, a: Value) -> Value:
    if test == "nan":
        return e.b.fcmp_unordered("uno", a, a)
    return e.b.fcmp_ordered("==" if test == "inf" else "<", _magnitude(e, a), F64(math.inf))


def _compare(e: Emitter, sign: str, a: Value, b: Value) -> Value:
    return (e.b.fcmp_ordered if a.type == F64 else e.b.icmp_signed)(sign, a, b)


def _extreme(e: Emitter, least: bool, values: Sequence[Value]) -> Value:
    best = values[0]
    for value in values[1:]:
        best = e.b.select(_compare(e, "<" if least else ">", value, best), value, best)
    return best


def truth(e: Emitter, value: Value, kind: Type) -> Value:
    present, value = e.unwrap(value, kind)
    kind, what = inner(kind), meaning(kind)
    if kind in (NONE, BOOL):
        return present if kind == NONE else e.b.and_(present, value)
    if is_number(kind):
        return e.b.and_(present, e.b.not_(_compare(e, "==", value, value.type(0))))
    if isinstance(what, Symbol) and issubclass(what.base, str):
        return e.b.and_(present, e.b.icmp_signed("!=", value, I64(code_of(""))))
    if what:
        return present
    result = e.variable(BOOL)
    e.b.store(BIT(False), result)
    with e.b.if_then(present):
        e.b.store(e.b.icmp_signed("!=", e.numbas(len, [kind], [value]), I64(0)), result)
    return e.b.load(result)


def _truth(kind: Type, wanted: bool) -> Plan:
    sized = isinstance(inner(kind), types.List | types.BaseTuple | types.RangeType)
    what = meaning(kind)
    if isinstance(what, Static):
        owner: Any = type(what.value)
        tests = any(hasattr(owner, name) for name in TRUTH_METHODS)
    else:
        owner = what.base if isinstance(what, Symbol) else object
        tests = any(isinstance(getattr(owner, name, None), FunctionType) for name in TRUTH_METHODS)
    if tests:
        raise Refusal(f"compiled code does not call {owner.__name__}'s own truth test. Use ==.")
    if not (sized or kind == NONE or is_number(kind) or what):
        raise Refusal(f"{kind} has no truth value in compiled code.")
    return Plan(BOOL, lambda e, a: truth(e, a, kind) if wanted else e.b.not_(truth(e, a, kind)))


def _is_simple(kind: Type) -> bool:
    return kind == NONE or is_number(kind) or meaning(kind) is not None


def _equal(e: Emitter, a: Value, first: Type, b: Value, second: Type) -> Value:
    (has_a, a), (has_b, b) = e.unwrap(a, first), e.unwrap(b, second)
    first, second = inner(first), inner(second)
    if is_number(first) and is_number(second):
        kind = INT if is_integer(first) and is_integer(second) else FLOAT
        same = _compare(e, "==", e.cast(a, first, kind), e.cast(b, second, kind))
        for value, given in ((a, first), (b, second)):
            e.check_exact(value, given, kind, e.b.and_(same, e.b.and_(has_a, has_b)))
    elif (
        (what := meaning(first))
        and (other := meaning(second))
        and (what == other or what.join(other))
    ):
        same = _compare(e, "==", a, b)
    else:
        same = BIT(False)
    return e.b.select(e.b.and_(has_a, has_b), same, e.b.not_(e.b.or_(has_a, has_b)))


def _equality(first: Type, second: Type, operator: Any) -> Plan | None:
    wanted = _EQUALITY[operator]
    if operator in (op.eq, op.ne):
        _check_compares_by_identity(first, second)
    if NONE not in (first, second) and not (_is_simple(first) and _is_simple(second)):
        return None
    return Plan(BOOL, lambda e, a, b: e.b.xor(_equal(e, a, first, b, second), BIT(not wanted)))


def _ordering(callee: Any, first: Type, second: Type, sorting: bool = False) -> Plan:
    """`<` and its like. Tuples go by their first items that differ."""
    sign = _ORDER[callee]
    if not (_are_tuples(first, second) or (is_number(first) and is_number(second))):
        raise _no_order(first, second)
    _check_items_have_order(first, second)

    def emit(e: Emitter, a: Value, first: Type, b: Value, second: Type) -> Value:
        if _are_tuples(first, second):
            result = e.variable(BOOL)
            e.b.store(BIT(callee(len(inner(first)), len(inner(second)))), result)
            tied = BIT(True)
            for pair in _pairs(e, a, first, b, second):
                same = _same(e, *pair)
                with e.b.if_then(e.b.and_(tied, e.b.not_(same))):
                    e.b.store(emit(e, *pair), result)
                tied = e.b.and_(tied, same)
            return e.b.load(result)
        if not (is_number(first) and is_number(second)):
            reason = f"'{sign}' not supported between {describe(first)} and {describe(second)}"
            e.fail_if(BIT(True), TypeError, reason)
            return BIT(False)
        if is_integer(first) and is_integer(second):
            return _compare(e, sign, e.cast(a, first, INT), e.cast(b, second, INT))
        if sorting:
            nan = e.b.fcmp_unordered("uno", e.cast(a, first, FLOAT), e.cast(b, second, FLOAT))
            e.fail_if(nan, ValueError, "NaN has no place in a sorted list. Leave it out.")
        return _compare_mixed(e, sign, [a, b], [first, second])

    return Plan(BOOL, lambda e, a, b: emit(e, a, first, b, second))


def _are_tuples(*kinds: Type) -> bool:
    return all(isinstance(inner(kind), types.BaseTuple) for kind in kinds)


def _check_items_have_order(first: Type, second: Type) -> None:
    """Agents may be items, as in (distance, agent). Like Python, it raises if they must decide."""
    for pair in (
        zip(inner(first), inner(second), strict=False) if _are_tuples(first, second) else ()
    ):
        if _are_tuples(*pair) and not any(isinstance(kind, types.Optional) for kind in pair):
            _check_items_have_order(*pair)
        elif not all(
            _is_simple(kind) and not _is_text(kind) and not isinstance(meaning(kind), Static)
            for kind in pair
        ):
            raise _no_order(*pair)


def _no_order(first: Type, second: Type) -> Refusal:
    return Refusal(
        f"compiled code cannot put {describe(first)} and {describe(second)} in order. Compare "
        "numbers or tuples of numbers, as in key=lambda agent: (agent.x, agent.id)."
    )


def _pairs(e: Emitter, a: Value, first: Type, b: Value, second: Type) -> list[tuple[Any, ...]]:
    """The items that two tuples have at the same places, each with its type."""
    a, b = e.cast(a, first, inner(first)), e.cast(b, second, inner(second))
    return [
        (e.b.extract_value(a, place), left, e.b.extract_value(b, place), right)
        for place, (left, right) in enumerate(zip(inner(first), inner(second), strict=False))
    ]


def _same(e: Emitter, a: Value, first: Type, b: Value, second: Type) -> Value:
    if not _are_tuples(first, second):
        return _equal(e, a, first, b, second)
    differences = [e.b.not_(_same(e, *pair)) for pair in _pairs(e, a, first, b, second)]
    return e.b.not_(any_of(e, [BIT(len(first) != len(second)), *differences]))


def _check_has_identity(*kinds: Type) -> None:
    """Whether equal numbers, texts or tuples are one object depends on how Python made them."""
    first, second = map(inner, kinds)
    one_of_few = first == BOOL or (
        isinstance(what := meaning(first), Symbol) and what.base is not str
    )
    if NONE in (first, second) or (first == second and one_of_few):
        return
    if all(map(_is_value, (first, second))):
        raise Refusal(f"'is' cannot compare {describe(first)} with {describe(second)}. Use ==.")


def _is_text(kind: Type) -> bool:
    return isinstance(what := meaning(kind), Symbol) and issubclass(what.base, str)


def _is_value(kind: Type) -> bool:
    return _is_text(kind) or is_number(kind) or isinstance(kind, types.BaseTuple)


def _check_compares_by_identity(*kinds: Type) -> None:
    for what in map(meaning, kinds if NONE not in kinds else ()):
        if isinstance(what, Static) and not compares_by_identity(what.value):
            raise Refusal(f"compiled code cannot compare {what} with ==. Use 'is', or its fields.")


def _membership(items: Type, wanted: Type) -> Plan | None:
    _check_compares_by_identity(*items, wanted)
    if not all(map(_is_simple, [*items, wanted])):
        return None

    def emit(e: Emitter, values: Value, value: Value) -> Value:
        pairs = [(e.b.extract_value(values, i), kind) for i, kind in enumerate(items)]
        return any_of(e, [_equal(e, *pair, value, wanted) for pair in pairs])

    return Plan(BOOL, emit)
