"""The only code generated for a model: a C function for each way that the kernel calls it."""

import linecache
from math import nan

from evsim.compiled import layout
from evsim.compiled.compiler.bridge import (
    F64,
    I64,
    Emitter,
    Handle,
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
    describe,
    inner,
    is_number,
    load,
    pointer,
)
from evsim.compiled.compiler.handles import WORLD, Agents, Parameters
from evsim.compiled.compiler.model_planner import ModelPlanner
from evsim.compiled.dependencies import Dependencies, EntryPoint
from evsim.compiled.machine import Code
from evsim.model.errors import ModelError

_CONDITIONS = ("trigger", "prerequisite")


def compile_model(dependencies: Dependencies) -> Code:
    with compiling():
        unit = Unit()
        planner = unit.planner = ModelPlanner(unit, dependencies)
        entries = dependencies.entry_points
        symbols = [layout.HOOK_PREFIX + str(number) for number in range(len(entries))]
        function = None
        try:
            for symbol, entry in zip(symbols, entries, strict=True):
                function = dependencies.objects[entry.function]
                with unit.c_function(symbol, F64, I64, I64, I64, I64, F64) as e:
                    _write_entry(e, planner, entry)
            binary, needs = unit.finish({*symbols, layout.LINE_SYMBOL, layout.ARGUMENTS_SYMBOL})
        except Refusal as refusal:
            assert function is not None
            code = function.__code__
            file, line = refusal.place or (code.co_filename, code.co_firstlineno)
            source = linecache.getline(file, line).strip()
            message = f"Cannot compile {file}, line {line}: {refusal.reason}"
            raise ModelError(f"{message}\n    {source}" if source else message) from None
        return Code(binary, needs, planner.notes())


def _write_entry(e: Emitter, planner: ModelPlanner, entry: EntryPoint) -> None:
    """(parameters, source, target, kernel, progress) to a truth value or a number."""
    objects = planner.dependencies.objects

    def agents(index: int) -> Type:
        return Handle(Agents(planner.values.under(objects[index])))

    parameters, source, target, k, progress = e.b.function.args

    def on_error(exception: object) -> None:
        e.b.store(exception, pointer(e, k, layout.fields(layout.Kernel)["fault"].offset))
        e.b.ret(F64(0))

    e.on_error = on_error
    operands = [(agents(entry.source), source)]
    if entry.representative is not None:
        operands.insert(0, (Handle(Parameters(entry.representative)), parameters))
    kind, given = (NONE, e.none()) if entry.target is None else (agents(entry.target), target)
    present = e.b.icmp_signed("!=", target, I64(0))
    if entry.many:
        kind = Targets(kind)
        given = e.list(kind, *_targets(e, entry, k, target, present))
    # A wait has no target until it starts, and may begin while there is none to ask about.
    if entry.role in ("abandon", "trigger") and kind != NONE:
        operands.append((types.Optional(kind), e.wrap(kind, present, given)))
    else:
        operands.append((kind, given))
    operands += [(Handle(WORLD), k), *([(FLOAT, progress)] if entry.role == "abandon" else [])]
    plan = planner.function(objects[entry.function], [kind for kind, _ in operands])
    result = plan.emit(e, *(value for _, value in operands))
    e.discard(given, kind)
    if entry.role in _CONDITIONS:
        test = planner.unit.plan_call(bool, [plan.type])
        assert test is not None
        answer = e.b.uitofp(test.emit(e, result), F64)
    elif entry.role in ("duration", "patience", "key"):
        if entry.role == "key" and isinstance(plan.type, types.BaseTuple):
            raise Refusal("a key must be one number, not a tuple. Write 1000 * first + second.")
        if not is_number(plan.type) or (inner(plan.type) == BOOL and entry.role != "key"):
            raise Refusal(f"a {entry.role} must be a number, not {describe(plan.type)}.")
        present, length = e.unwrap(result, plan.type)
        answer = e.b.select(present, e.widen(length, inner(plan.type), FLOAT, present), F64(nan))
    else:
        answer = F64(0)
    e.discard(result, plan.type)
    e.b.ret(answer)


def _targets(e: Emitter, entry: EntryPoint, k: Value, target: Value, present: Value) -> list[Value]:
    """Where the targets lie, and their number. A condition is asked of one at a time."""
    if entry.role in _CONDITIONS:
        e.b.store(target, place := e.variable(INT))
        return [e.b.ptrtoint(place, I64), I64(1)]
    targets = load(e, k, layout.Kernel, "passed_targets")
    data, size = (load(e, targets, layout.Vector, name) for name in ("data", "size"))
    return [data, e.b.select(present, size, I64(0))]
