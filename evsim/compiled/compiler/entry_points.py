"""The only code generated for a model: a C function for each way that the kernel calls it."""

import linecache
from collections.abc import Iterator
from math import nan
from typing import Any

from evsim.compiled import layout
from evsim.compiled.compiler.bridge import (
    F64,
    I64,
    Emitter,
    Handle,
    Plan,
    Refusal,
    Targets,
    Type,
    Unit,
    Value,
    compiling,
    types,
)
from evsim.compiled.compiler.emitting import (
    BOOL,
    FLOAT,
    INT,
    NONE,
    declare,
    describe,
    inner,
    is_number,
    load,
    meaning,
    pointer,
)
from evsim.compiled.compiler.handles import WORLD, Agents, Families, Parameters, Static
from evsim.compiled.compiler.model_planner import ModelPlanner
from evsim.compiled.core.calls import add_part
from evsim.compiled.dependencies import Dependencies, EntryPoint
from evsim.compiled.kinds import Kind
from evsim.compiled.machine import Code
from evsim.engine.processes.timers import Timer
from evsim.model.errors import ModelError

_CONDITIONS = ("trigger", "prerequisite")
_LENGTHS = ("duration", "patience", "linger", "gap")
_NUMBERS = (*_LENGTHS, "key", "triage", "urgency", "test", "rate")


def compile_model(dependencies: Dependencies) -> Code:
    """It raises one error, with the first refusal of each function."""
    with compiling():
        unit = Unit()
        planner = unit.planner = ModelPlanner(unit, dependencies)
        entries = dependencies.entry_points
        symbols = [layout.HOOK_PREFIX + str(number) for number in range(len(entries))]
        refusals = []
        for symbol, entry in zip(symbols, entries, strict=True):
            function = dependencies.objects[entry.function]
            try:
                with unit.c_function(symbol, F64, I64, I64, I64, I64, F64) as e:
                    _write_entry(e, planner, entry)
            except Refusal as refusal:
                refusals.append(_message(refusal, function))
        if refusals:
            raise ModelError("\n".join(dict.fromkeys(refusals)))
        try:
            binary, needs = unit.finish({*symbols, layout.LINE_SYMBOL, layout.ARGUMENTS_SYMBOL})
        except Refusal as refusal:
            raise ModelError(_message(refusal, function)) from None
        return Code(binary, needs, planner.notes())


def _message(refusal: Refusal, function: Any) -> str:
    code = function.__code__
    file, line = refusal.place or (code.co_filename, code.co_firstlineno)
    source = linecache.getline(file, line).strip()
    message = f"Cannot compile {file}, line {line}: {refusal.reason}"
    return f"{message}\n    {source}" if source else message


def _write_entry(e: Emitter, planner: ModelPlanner, entry: EntryPoint) -> None:
    """(parameters, source, target, kernel, progress) to a truth value or a number.

    A timer has the address of its arguments in place of a source.
    """
    objects = planner.dependencies.objects

    def agents(*indexes: int) -> Type:
        families = (planner.values.under(objects[index]) for index in indexes)
        return Handle(Agents(frozenset().union(*families)))

    parameters, source, target, k, progress = e.b.function.args

    def on_error(exception: object) -> None:
        e.b.store(exception, pointer(e, k, layout.fields(layout.Kernel)["fault"].offset))
        e.b.ret(F64(0))

    e.on_error = on_error
    kind, given = (agents(*entry.targets), target) if entry.targets else (NONE, e.none())
    present = e.b.icmp_signed("!=", target, I64(0))
    if entry.many:
        kind = Targets(kind)
        given = e.list(kind, *_targets(e, entry, k, target, present))
    operands = [(Handle(WORLD), k)]
    if entry.source is None:
        operands += [(each.type, each.emit(e, source)) for each in _arguments(planner)]
    elif entry.role in ("test", "action"):
        operands.insert(0, (agents(entry.source), source))
    # A wait has no target until it starts, and may begin while there is none to ask about.
    elif entry.role in ("abandon", "trigger") and kind != NONE:
        maybe = types.Optional(kind), e.wrap(kind, present, given)
        operands[:0] = (agents(entry.source), source), maybe
    else:
        operands[:0] = (agents(entry.source), source), (kind, given)
    if entry.representative is not None:
        operands.insert(0, (Handle(Parameters(entry.representative)), parameters))
    if entry.role == "abandon":
        operands.append((FLOAT, progress))
    plan = planner.function(objects[entry.function], [kind for kind, _ in operands])
    result = plan.emit(e, *(value for _, value in operands))
    e.discard(given, kind)
    answer = _answer(e, planner, entry.role, plan.type, result)
    e.discard(result, plan.type)
    e.b.ret(answer)


def _arguments(planner: ModelPlanner) -> Iterator[Plan]:
    """How to read each of a timer's. An agent may be of any family."""
    dependencies, stored = planner.dependencies, planner.values.stored
    assert dependencies.timer is not None
    for place, kind in enumerate(dependencies.timer.kinds):
        if isinstance(kind, Kind):
            yield stored(kind, 8 * place)
        else:
            numbers = frozenset(dependencies.layouts[cls].family.number for cls in kind)
            yield Plan(Handle(Families(numbers)), stored(Kind(int), 8 * place).emit)


def _answer(e: Emitter, planner: ModelPlanner, role: str, kind: Type, result: Value) -> Value:
    what = meaning(kind)
    if role in ("test", "action") and isinstance(what, Static) and what.value is not Timer:
        raise Refusal(f"a pathway's {role} cannot give {what}. Only its list says where agents go.")
    if role in _CONDITIONS or (role == "test" and inner(kind) != FLOAT):
        test = planner.unit.plan_call(bool, [kind])
        assert test is not None
        return e.b.uitofp(test.emit(e, result), F64)
    if role not in _NUMBERS:
        return F64(0)
    if role in ("key", "triage") and isinstance(kind, types.BaseTuple):
        return _pass_parts(e, planner, role, kind, result)
    if not is_number(kind) or (inner(kind) == BOOL and role in _LENGTHS):
        raise Refusal(
            f"{'an' if role == 'urgency' else 'a'} {role} must be a number, not {describe(kind)}."
        )
    present, number = e.unwrap(result, kind)
    absent = F64(0 if role == "test" else nan)
    return e.b.select(present, e.widen(number, inner(kind), FLOAT, present), absent)


def _pass_parts(e: Emitter, planner: ModelPlanner, role: str, kind: Type, result: Value) -> Value:
    """A key that is a tuple goes to the core. Gives its first part, or NaN if any is."""
    if not len(kind) or not all(map(is_number, kind)):
        raise Refusal(f"a {role} that is a tuple must hold one or more numbers, and nothing else.")
    parts = [
        _answer(e, planner, role, part, e.b.extract_value(result, place))
        for place, part in enumerate(kind)
    ]
    first, k = parts[0], e.b.function.args[3]
    for part in parts:
        e.call(declare(planner.unit, add_part, exported=True), [k, part], linked=True)
        first = e.b.select(e.b.fcmp_unordered("uno", part, part), part, first)
    return first


def _targets(e: Emitter, entry: EntryPoint, k: Value, target: Value, present: Value) -> list[Value]:
    """Where the targets lie, and their number. A condition is asked of one at a time."""
    if entry.role in _CONDITIONS:
        e.b.store(target, place := e.variable(INT))
        return [e.b.ptrtoint(place, I64), I64(1)]
    targets = load(e, k, layout.Kernel, "passed_targets")
    data, size = (load(e, targets, layout.Vector, name) for name in ("data", "size"))
    return [data, e.b.select(present, size, I64(0))]
