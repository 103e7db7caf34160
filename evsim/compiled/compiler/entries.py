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
    Type,
    Unit,
    compiling,
    types,
)
from evsim.compiled.compiler.handles import WORLD, Agents, Parameters
from evsim.compiled.compiler.model_planner import ModelPlanner
from evsim.compiled.compiler.words import BOOL, FLOAT, NONE, describe, inner, is_number, pointer
from evsim.compiled.machine import Code
from evsim.compiled.survey import Entry, Survey
from evsim.model.errors import ModelError


def compile_model(survey: Survey) -> Code:
    with compiling():
        unit = Unit()
        planner = unit.planner = ModelPlanner(unit, survey)
        symbols = [layout.HOOK_PREFIX + str(number) for number in range(len(survey.entries))]
        function = None
        try:
            for symbol, entry in zip(symbols, survey.entries, strict=True):
                function = survey.objects[entry.function]
                with unit.c_function(symbol, F64, I64, I64, I64, I64, F64) as e:
                    _write_entry(e, planner, entry)
            binary, needs = unit.finish({*symbols, layout.LINE_SYMBOL, layout.OUTBOX_SYMBOL})
        except Refusal as refusal:
            assert function is not None
            code = function.__code__
            file, line = refusal.place or (code.co_filename, code.co_firstlineno)
            source = linecache.getline(file, line).strip()
            message = f"Cannot compile {file}, line {line}: {refusal.reason}"
            raise ModelError(f"{message}\n    {source}" if source else message) from None
        return Code(binary, needs, planner.notes())


def _write_entry(e: Emitter, planner: ModelPlanner, entry: Entry) -> None:
    """(parameters, source, target, kernel, progress) to a truth value or a length of time."""
    objects = planner.survey.objects

    def agents(index: int) -> Type:
        return Handle(Agents(planner.values.under(objects[index])))

    parameters, source, target, k, progress = e.b.function.args
    operands = [] if entry.shape is None else [(Handle(Parameters(entry.shape)), parameters)]
    operands.append((agents(entry.source), source))
    if entry.target is None:
        operands.append((NONE, e.none()))
    elif entry.role == "abandon":  # A wait that never started has no target.
        present = e.b.icmp_signed("!=", target, I64(0))
        kind = agents(entry.target)
        operands.append((types.Optional(kind), e.wrap(kind, present, target)))
    else:
        operands.append((agents(entry.target), target))
    operands += [(Handle(WORLD), k), *([(FLOAT, progress)] if entry.role == "abandon" else [])]
    plan = planner.function(objects[entry.function], [kind for kind, _ in operands])

    def on_error(exception: object) -> None:
        e.b.store(exception, pointer(e, k, layout.fields(layout.Kernel)["fault"].offset))
        e.b.ret(F64(0))

    e.on_error = on_error
    result = plan.emit(e, *(value for _, value in operands))
    if entry.role in ("trigger", "prerequisite"):
        test = planner.unit.plan_call(bool, [plan.type])
        assert test is not None
        answer = e.b.uitofp(test.emit(e, result), F64)
    elif entry.role in ("duration", "patience"):
        if not is_number(plan.type) or inner(plan.type) == BOOL:
            raise Refusal(f"a {entry.role} must be a number, not {describe(plan.type)}.")
        present, length = e.unwrap(result, plan.type)
        answer = e.b.select(present, e.cast(length, inner(plan.type), FLOAT), F64(nan))
    else:
        answer = F64(0)
    e.discard(result, plan.type)
    e.b.ret(answer)
