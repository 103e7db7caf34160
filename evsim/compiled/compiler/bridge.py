"""Numba's internals. They change between releases, so pyproject.toml pins a range.

Numba's dispatcher is not used. It optimises and links each function on its own, with wrappers for
Python; here all functions go into one LLVM module, which is optimised once.
"""

from __future__ import annotations

import gc
import operator
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import FunctionType
from typing import Any, Protocol

from llvmlite import binding
from llvmlite import ir as llvm
from numba.core import (
    analysis,
    base,
    callconv,
    cgutils,
    compiler,
    funcdesc,
    imputils,
    ir,
    ir_utils,
    lowering,
    postproc,
    ssa,
    targetconfig,
    typed_passes,
    types,
    typing,
)
from numba.core.compiler_lock import global_compiler_lock
from numba.core.datamodel import models, register_default
from numba.core.registry import cpu_target
from numba.core.runtime import _nrt_python
from numba.core.typeconv import Conversion

from evsim.compiled.compiler.bytecode import read_function
from evsim.compiled.compiler.handles import Meaning, Static
from evsim.compiled.compiler.inlining import Inliner
from evsim.compiled.compiler.refusal import Refusal, at_line_of
from evsim.compiled.target import target_machine

__all__ = ["Refusal", "types"]

I64, F64, BIT = llvm.IntType(64), llvm.DoubleType(), llvm.IntType(1)
Type = Any  # One of Numba's types.
Value = Any  # One of LLVM's values.

COMPARISONS = [getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")]
INEXACT = "An integer past 2**53 has no equal float, which compiled code needs here. Use float(x)."

# Built-in functions that Numba may handle itself, where a planner has no plan.
NUMBAS_OWN = (bool, float, abs, min, max, len, range, enumerate, zip, list, sorted, slice, divmod)


class Handle(types.Type):
    """A word with a meaning of evsim's own."""

    def __init__(self, meaning: Meaning) -> None:
        self.meaning = meaning
        super().__init__(f"<{meaning}>")

    @property
    def key(self) -> Meaning:
        return self.meaning

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return f"Handle{self._code}", ()

    def unify(self, context: Any, other: Type) -> Type:
        joined = self.meaning.join(other.meaning) if isinstance(other, Handle) else None
        return joined and Handle(joined)

    def can_convert_to(self, context: Any, other: Type) -> Any:
        if self.meaning.is_integer and other in (types.int64, types.float64):
            return Conversion.safe
        return Conversion.safe if self.unify(context, other) == other else None


class _HandleModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Type) -> None:
        super().__init__(manager, kind, I64)


register_default(Handle)(_HandleModel)
imputils.lower_cast(Handle, Handle)(lambda context, builder, old, new, value: value)
imputils.lower_cast(Handle, types.Number)(
    lambda context, builder, old, new, value: context.cast(builder, value, types.int64, new)
)


class Targets(types.List):
    """The tuple of targets. Its length is known only at run time, so it is kept as a list."""

    def __init__(self, item: Type) -> None:
        super().__init__(item)
        self.name = "a tuple of targets"

    def __unliteral__(self) -> Type:
        return self


register_default(Targets)(models.ListModel)


class ConstantList:
    """Marks a constant list or set. It is kept as a tuple, but does not compare as one."""

    def __unliteral__(self) -> Type:
        return self

    def unify(self, context: Any, other: Type) -> Type:
        joined = super().unify(context, other)  # type: ignore[misc]
        return (
            joined
            if joined is None or not isinstance(other, ConstantList)
            else constant_list([*joined])
        )


class _EvenList(ConstantList, types.UniTuple):
    pass


class _MixedList(ConstantList, types.Tuple):
    def __new__(cls, kinds: Sequence[Type]) -> Any:
        return object.__new__(cls)


register_default(_EvenList)(models.UniTupleModel)
register_default(_MixedList)(models.TupleModel)


def constant_list(kinds: Sequence[Type]) -> Type:
    return _EvenList(kinds[0], len(kinds)) if len(set(kinds)) == 1 else _MixedList(kinds)


def has_constant_list(kind: Type) -> bool:
    if isinstance(kind, types.Optional | types.List):
        return has_constant_list(kind.type if isinstance(kind, types.Optional) else kind.dtype)
    is_tuple = isinstance(kind, types.BaseTuple)
    return isinstance(kind, ConstantList) or (is_tuple and any(map(has_constant_list, kind)))


def load_runtime() -> None:
    """Give LLVM the addresses of Numba's helpers, which code that makes lists needs."""
    base._load_global_helpers()
    for name, address in _nrt_python.c_helpers.items():
        binding.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


@dataclass(frozen=True)
class Plan:
    """The type of an operation's result, and how to compute it from its operands."""

    type: Type
    emit: Callable[..., Value]  # Takes an Emitter, then the operands.


class Planner(ABC):
    """Each answer is a Plan, or None to leave the operation to Numba. Any may raise Refusal."""

    @abstractmethod
    def constant(self, value: Any) -> Plan: ...

    @abstractmethod
    def attribute(self, owner: Type, name: str) -> Plan | None: ...

    @abstractmethod
    def assignment(self, owner: Type, name: str, value: Type) -> Plan | None: ...

    @abstractmethod
    def call(self, callee: Any, args: Sequence[Type], names: Sequence[str]) -> Plan | None:
        """`names` are those of the last arguments. A Handle or a bound method is an operand too."""

    def instrumenter(self, function: FunctionType) -> Instrumenter | None:
        """What adds checks to this function, if a modeller wrote it."""
        return None

    def is_modellers(self, function: FunctionType) -> bool:
        return False


class Instrumenter(Protocol):
    """Is told what a modeller's function does, as it is compiled."""

    def read(self, name: str, value: Any) -> None: ...
    def is_none(self, holder: Any, name: str) -> bool: ...
    def raises(self, exception: Any, arguments: Sequence[Any] | None) -> tuple[Any, Any]: ...
    def at_line(self, e: Emitter, line: int) -> None: ...
    def at_loop(self, e: Emitter) -> None: ...


def _refusal(error: Exception, function: Function, placed: bool) -> Refusal:
    """Any error of Numba's as a Refusal, at the innermost line of the modeller's own code."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    text = re.sub(r"OptionalType\((.*?)\)", r"\1 or None", text.replace("<iv=None>", ""))
    code, loc = function.source.__code__, getattr(error, "loc", None)
    if marked := re.search("\x02(.*?)\x1f(\\d+)\x1f(.*?)\x03", text, re.S):
        reason = marked[3]
        if marked[1]:
            return Refusal(reason, (marked[1], int(marked[2])))
    elif mixed := re.search(
        "(?:Cannot unify|unify return type from.*?:) (.+?) and (.+?)( for |\n)", text
    ):
        reason = (
            f"one value is sometimes {mixed[1]} and sometimes {mixed[2]}. Give each variable, and "
            "each result, one type; test an agent with 'is not None'."
        )
    else:
        lines = [line.strip() for line in text.splitlines() if line.strip(" >")]
        first = (lines[1] if "No implementation" in text else "".join(lines[:1]))[:200]
        first = first or "a list may be given an item of another type"
        reason = f"Numba cannot compile this ({first}). Use plain loops, numbers and lists."
    if loc is None or loc.filename != code.co_filename or not loc.line:
        numbers = re.findall(f"{re.escape(code.co_name)}.*|line (\\d+)", text)
        line = next((int(number) for number in numbers if number and int(number)), function.line)
    else:
        line = loc.line
    return Refusal(reason, (code.co_filename, line) if placed else None)


@dataclass(frozen=True, eq=False)
class _Constant:
    """A constant in Numba's IR that a planner answers for."""

    value: Any


class Function:
    """One Python function for one tuple of argument types."""

    def __init__(self, source: FunctionType, args: tuple[Type, ...], result: Type, symbol: str):
        self.source = source
        self.args = args
        self.result = result
        self.symbol = symbol
        self.typed: Any = None
        self.wanted = False
        self.line = source.__code__.co_firstlineno  # The last one that was lowered.


class Unit:
    """One LLVM module in the making. Use it inside `compiling()`.

    With `in_registers`, its functions give one another their results as C's do. Numba's pass them
    through memory. Each result must then be a number, a truth value, a word or None.
    """

    planner: Planner

    def __init__(self, in_registers: bool = False) -> None:
        self.in_registers = in_registers
        self.context = cpu_target.target_context.subtarget(
            enable_nrt=True,
            enable_boundscheck=True,
            error_model=callconv.create_error_model("python", cpu_target.target_context),
        )
        self.module = self.context.create_module("evsim")
        self._functions: dict[tuple[FunctionType, tuple[Type, ...]], Function | Refusal] = {}
        self.attributes: dict[Any, Sequence[str]] = {}  # LLVM's, for wrappers, by Python function.
        self._wanted: list[Function] = []
        self._libraries: list[Any] = []
        self._plans: dict[Any, Plan | None] = {}

    def function(
        self, source: FunctionType, args: Sequence[Type], result: Type = None, symbol: str = ""
    ) -> Function:
        """With no `result`, it is inferred now. Otherwise nothing is read until it is called."""
        key = source, tuple(map(types.unliteral, args))
        if key not in self._functions:
            symbol = symbol or f"{source.__name__}.{len(self._functions)}"
            function = Function(source, key[1], result, symbol)
            if result is None:
                self._functions[key] = Refusal(f"{source.__name__} calls itself. Use a loop.")
                try:
                    self._infer(function)
                except Refusal as refusal:
                    self._functions[key] = refusal
                    raise
            self._functions[key] = function
        found = self._functions[key]
        if isinstance(found, Refusal):
            raise Refusal(found.reason, found.place)
        return found

    def want(self, function: Function) -> None:
        """Have the function's code in this module."""
        if not function.wanted:
            function.wanted = True
            self._wanted.append(function)

    def plan(self, question: str, *about: Any) -> Plan | None:
        key = (question, *about)
        if key not in self._plans:
            self._plans[key] = getattr(self.planner, question)(*about)
        return self._plans[key]

    def plan_call(
        self, callee: Any, args: Sequence[Type], names: Sequence[str] = ()
    ) -> Plan | None:
        if isinstance(callee, types.Function):
            callee = callee.typing_key
        return self.plan("call", callee, tuple(map(types.unliteral, args)), tuple(names))

    def unify(self, kinds: Sequence[Type]) -> Type:
        """The type that holds any of these, or None."""
        return self.context.typing_context.unify_types(*kinds) if kinds else None

    @contextmanager
    def c_function(self, symbol: str, result: Any, *args: Any) -> Iterator[Emitter]:
        """Write a function that C could call."""
        function = llvm.Function(self.module, llvm.FunctionType(result, args), symbol)
        with self.context.push_code_library(self):
            yield Emitter(self, self.context, llvm.IRBuilder(function.append_basic_block()))

    def finish(self, exports: set[str], near: bool = False) -> tuple[bytes, list[str]]:
        """The object file, and the symbols that it needs."""
        while self._wanted:
            self._lower(self._wanted.pop())
        if near:  # The loader reserves no room for a stub's address, so no call may need a stub.
            flag = [llvm.IntType(32)(7), "RtLibUseGOT", llvm.IntType(32)(1)]
            self.module.add_named_metadata("llvm.module.flags", flag)
        module = binding.parse_assembly(cgutils.normalize_ir_text(str(self.module)))
        for library in dict.fromkeys(self._libraries):
            module.link_in(library._get_module_for_linking(), preserve=True)
        for symbol in (*module.functions, *module.global_variables):
            if not symbol.is_declaration and symbol.name not in exports:
                symbol.linkage = "internal"
        for function in module.functions if near else ():
            if function.is_declaration and not function.name.startswith("llvm."):
                function.add_function_attribute("nonlazybind")
        module.verify()
        machine = target_machine(near)
        tuning = binding.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_unrolling = tuning.loop_vectorization = tuning.slp_vectorization = False
        passes = binding.create_pass_builder(machine, tuning)
        passes.getModulePassManager().run(module, passes)
        needs = [s.name for s in (*module.functions, *module.global_variables) if s.is_declaration]
        return machine.emit_object(module), [n for n in needs if not n.startswith("llvm.")]

    # What Numba asks of a code library.

    def create_ir_module(self, name: str) -> Any:
        return self.module

    def add_ir_module(self, module: Any) -> None:
        pass

    def add_linking_library(self, library: Any) -> None:
        library._ensure_finalized()
        self._libraries.append(library)

    def _infer(self, function: Function) -> None:
        with self._blaming(function):
            instrumenter = self.planner.instrumenter(function.source)
            code = read_function(function.source)
            _prepare(code, function, instrumenter)
            if function.result is None:  # Without SSA, a variable keeps one type throughout.
                code = ssa.reconstruct_ssa(code)
                code._definitions = ir_utils.build_definitions(code.blocks)
            typed = typed_passes.type_inference_stage(
                _TypingContext(self), self.context, code, function.args, function.result
            )
            function.typed, function.result = (code, typed), typed.return_type

    def _lower(self, function: Function) -> None:
        if function.typed is None:
            self._infer(function)
        code, typed = function.typed
        with self._blaming(function), self.context.push_code_library(self):
            code = typed_passes.PreLowerStripPhis()._strip_phi_nodes(code)
            code._definitions = ir_utils.build_definitions(code.blocks)
            postproc.PostProcessor(code).run(emit_dels=True)
            descriptor = funcdesc.PythonFunctionDescriptor.from_specialized_function(
                code,
                typed.typemap,
                typed.return_type,
                typed.calltypes,
                mangler=lambda *args, **options: function.symbol,
                inline=False,
                noalias=False,
                abi_tags=(),
            )
            _Lower(self, function, descriptor, code).lower()

    def wrapper(self, function: Function) -> Any:
        """The function as one that gives any exception's address, and its result."""
        if (made := self.module.globals.get(symbol := f"{function.symbol}.c")) is None:
            convention, kinds = self.context.call_conv, function.args
            result, *args = map(self.context.get_value_type, (function.result, *kinds))
            pair = llvm.LiteralStructType([callconv.excinfo_ptr_t, result])
            made = llvm.Function(self.module, llvm.FunctionType(pair, args), symbol)
            b = llvm.IRBuilder(made.append_basic_block())
            (inner := self.declaration(function)).attributes.add("alwaysinline")
            status, value = convention.call_function(b, inner, function.result, kinds, made.args)
            error = b.select(status.is_error, status.excinfoptr, callconv.excinfo_ptr_t(None))
            both = b.insert_value(pair(llvm.Undefined), error, 0)
            b.ret(both if function.result == types.none else b.insert_value(both, value, 1))
            for attribute in self.attributes.get(function.source, ()):
                made.attributes.add(attribute)
        return made

    def declaration(self, function: Function) -> Any:
        kind = self.context.call_conv.get_function_type(function.result, function.args)
        return cgutils.get_or_insert_function(self.module, kind, function.symbol)

    @contextmanager
    def _blaming(self, function: Function) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Numba fails in many ways on code that it does not support.
            raise _refusal(error, function, self.planner.is_modellers(function.source)) from error


@contextmanager
def compiling() -> Iterator[None]:
    with global_compiler_lock, targetconfig.ConfigStack().enter(compiler.Flags()):
        targetconfig.ConfigStack().top().nrt = True
        cpu_target.target_context.refresh()
        thresholds = gc.get_threshold()
        gc.set_threshold(thresholds[0] and 1_000_000)  # Speed: little of what it makes is garbage.
        try:
            yield
        finally:
            gc.set_threshold(*thresholds)


def _prepare(code: Any, function: Function, instrumenter: Instrumenter | None) -> None:
    """Rewrite a function's IR before its types are inferred."""
    if function.result is None:
        inliner = Inliner(code)
        inliner.inline()
        _drop_dead_branches(code, function, instrumenter)
        inliner.finish()
    if instrumenter:
        _refuse_unset_variables(code)
    _make_raises_static(code, instrumenter)
    for block in code.blocks.values():
        for statement in block.find_insts(ir.Assign):
            node = statement.value
            if isinstance(node, ir.Global | ir.FreeVar | ir.Const):
                if instrumenter and not isinstance(node, ir.Const):
                    with at_line_of(statement):
                        if node.value is ir.UNDEFINED:
                            raise Refusal(f"the name {node.name} is not defined.")
                        instrumenter.read(node.name, node.value)
                if not any(node.value is own for own in NUMBAS_OWN):
                    statement.value = _as_constant(node)
            elif isinstance(node, ir.Expr) and node.op == "build_set":
                # A set of constants, which Numba's own set would put in another order.
                statement.value = ir.Expr.build_tuple(node.items, node.loc)
            elif isinstance(node, ir.Expr) and node.op == "getitem" and function.result is None:
                # Only a constant index can give an item of a mixed tuple its own type.
                index = ir_utils.guard(ir_utils.get_definition, code, node.index)
                if isinstance(index, ir.Const) and type(index.value) is int:
                    statement.value = ir.Expr.static_getitem(
                        node.value, index.value, node.index, node.loc
                    )
    code._definitions = ir_utils.build_definitions(code.blocks)


def _refuse_unset_variables(code: Any) -> None:
    """Numba would read an unset variable as 0, which is no agent's address."""
    uses, sets = analysis.compute_use_defs(code.blocks)
    needed = {label: set(names) for label, names in uses.items()}
    before = None
    while before != (before := sum(map(len, needed.values()))):
        for label, block in code.blocks.items():
            for following in block.terminator.get_targets():
                needed[label] |= needed[following] - sets[label]
    for name in sorted(needed[min(code.blocks)]):
        # Numba loses a temporary of its own when := is inside a condition.
        if not name.startswith("$") or not any(name in names for names in sets.values()):
            body = code.blocks[min(label for label in uses if name in uses[label])].body
            with at_line_of(next(s for s in body if name in [v.name for v in s.list_vars()])):
                if name.startswith("$"):
                    raise Refusal("this expression is not supported. Assign on a line of its own.")
                variable = name.partition(".")[0]
                raise Refusal(f"{variable} may be used before it is set. Give it a value first.")


def _as_constant(node: Any) -> Any:
    value = node.value
    plain = value is None or type(value) in (bool, float)
    plain = plain or (type(value) is int and -(2**63) <= value < 2**63)
    return ir.Const(value if plain else _Constant(value), node.loc, use_literal_type=False)


def _drop_dead_branches(code: Any, function: Function, instrumenter: Instrumenter | None) -> None:
    """Leave out what a target of None, or a constant None, True or False, rules out."""

    def constant(variable: Any) -> Any:
        """None, True or False where that is certain, and otherwise `...`."""
        node = ir_utils.guard(ir_utils.get_definition, code, variable)
        if isinstance(node, ir.Arg):
            return None if function.args[node.index] == types.none else ...
        if isinstance(node, ir.Global | ir.FreeVar) and type(node.value) in (bool, type(None)):
            if instrumenter:
                instrumenter.read(node.name, node.value)
            return node.value
        if isinstance(node, ir.Const):
            return node.value if type(node.value) in (bool, type(None)) else ...
        if not isinstance(node, ir.Expr):
            return ...
        if node.op == "call" and len(node.args) == 1:
            callee = ir_utils.guard(ir_utils.get_definition, code, node.func)
            tested = constant(node.args[0]) if getattr(callee, "value", None) is bool else ...
            return tested if tested is ... else bool(tested)
        if node.op == "getattr":  # Of a constant that is an argument, such as `self`.
            owner = ir_utils.guard(ir_utils.get_definition, code, node.value)
            kind = function.args[owner.index] if isinstance(owner, ir.Arg) else None
            if instrumenter and isinstance(kind, Handle) and isinstance(kind.meaning, Static):
                return None if instrumenter.is_none(kind.meaning.value, node.attr) else ...
        if node.op == "unary" and node.fn is operator.not_:
            return ... if (tested := constant(node.value)) is ... else not tested
        if node.op == "binop" and constant(node.lhs) is constant(node.rhs) is None:
            same = {
                operator.is_: True,
                operator.eq: True,
                operator.is_not: False,
                operator.ne: False,
            }
            return same.get(node.fn, ...)
        return ...

    for block in code.blocks.values():
        branch = block.terminator
        if isinstance(branch, ir.Branch) and (taken := constant(branch.cond)) is not ...:
            block.body[-1] = ir.Jump(branch.truebr if taken else branch.falsebr, branch.loc)
    for label in analysis.compute_cfg_from_blocks(code.blocks).dead_nodes():
        del code.blocks[label]
    code._definitions = ir_utils.build_definitions(code.blocks)


def _make_raises_static(code: Any, instrumenter: Instrumenter | None) -> None:
    for block in code.blocks.values():
        statement = block.terminator
        if not isinstance(statement, ir.Raise):
            continue
        node = ir_utils.guard(ir_utils.get_definition, code, statement.exception)
        arguments: list[Any] | None = []
        if isinstance(node, ir.Expr) and node.op == "call":
            given = [ir_utils.guard(ir_utils.get_definition, code, a) for a in node.args]
            fixed = all(isinstance(a, ir.Const) and type(a.value) in (str, int) for a in given)
            arguments = [a.value for a in given] if fixed else None
            node = ir_utils.guard(ir_utils.get_definition, code, node.func)
        with at_line_of(statement):
            kind = getattr(node, "value", None)
            raised = (
                instrumenter.raises(kind, arguments)
                if instrumenter
                else (kind, tuple(arguments or ()))
            )
        # What follows the exception's class only builds its message, which may not compile.
        starts = (i for i, s in enumerate(block.body) if getattr(s, "value", None) is node)
        block.body[next(starts, -1) :] = [ir.StaticRaise(*raised, statement.loc)]


class _TypingContext:
    """Numba's typing context, with the planner asked first."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._numba = unit.context.typing_context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._numba, name)

    def resolve_value_type(self, value: Any) -> Type:
        if isinstance(value, _Constant):
            return self._unit.planner.constant(value.value).type
        return self._numba.resolve_value_type(value)

    def resolve_getattr(self, owner: Type, name: str) -> Type:
        plan = self._unit.plan("attribute", owner, name)
        return plan.type if plan else self._numba.resolve_getattr(owner, name)

    def resolve_setattr(self, owner: Type, name: str, value: Type) -> Any:
        plan = self._unit.plan("assignment", owner, name, value)
        return plan and typing.signature(types.none, owner, value)

    def resolve_static_getitem(self, value: Type, index: Any) -> Any:
        present = value.type if _is_tuple_or_none(value) else value
        return self._numba.resolve_static_getitem(present, index)

    def resolve_setitem(self, *args: Type) -> Any:
        if self._unit.plan_call(operator.setitem, args):
            return typing.signature(types.none, *args)
        return self._numba.resolve_setitem(*args)

    def resolve_function_type(self, callee: Any, args: Sequence[Type], keywords: Any) -> Any:
        keywords = dict(keywords)
        operands = [*args, *keywords.values()]
        if plan := self._unit.plan_call(callee, operands, list(keywords)):
            return typing.signature(plan.type, *operands)
        return self._numba.resolve_function_type(callee, args, keywords)


class _Lower(lowering.Lower):
    """Numba's lowering, with the planner asked first."""

    def __init__(self, unit: Unit, function: Function, descriptor: Any, code: Any) -> None:
        super().__init__(unit.context, unit, descriptor, code)
        self._unit, self._function = unit, function
        self._instrumenter = unit.planner.instrumenter(function.source)
        self._loops: list[Any] = []
        self._line: int | None = None
        if self._instrumenter:
            headers = analysis.compute_cfg_from_blocks(code.blocks).loops()
            self._loops = [code.blocks[label] for label in headers]

    def emit_environment_object(self) -> None:
        pass

    def pre_block(self, block: Any) -> None:
        super().pre_block(block)
        self._line = None
        if self._instrumenter and any(block is header for header in self._loops):
            self._instrumenter.at_loop(self._emitter())

    def lower_inst(self, statement: Any) -> None:
        if (
            self._instrumenter
            and statement.loc.line != self._line
            and not isinstance(statement, ir.Del)
        ):
            self._line = statement.loc.line
            self._instrumenter.at_line(self._emitter(), statement.loc.line)
        self._function.line = statement.loc.line
        plan, operands = None, []
        if isinstance(statement, ir.SetAttr):
            operands = [statement.target, statement.value]
            owner, value = self._types(operands)
            plan = self._unit.plan("assignment", owner, statement.attr, value)
        elif isinstance(statement, ir.SetItem):
            operands = [statement.target, statement.index, statement.value]
            if isinstance(items := self.typeof(statement.target.name), types.List):
                self._check_exact([statement.value], items.dtype)
            plan = self._unit.plan_call(operator.setitem, self._types(operands))
        if plan:
            plan.emit(self._emitter(), *self._values(operands))
        else:
            super().lower_inst(statement)

    def lower_assign(self, result: Type, statement: Any) -> Value:
        node = statement.value
        if isinstance(node, ir.Const) and isinstance(node.value, _Constant):
            return self._carry_out(self._unit.planner.constant(node.value.value), [], result)
        if isinstance(node, ir.Var):
            self._check_exact([node], result)
        return super().lower_assign(result, statement)

    def _check_exact(self, variables: Sequence[Any], wanted: Type) -> None:
        """Python keeps an integer whole, and a list a list, where Numba gives them one type."""
        for variable in variables if self._instrumenter else ():
            if has_constant_list(kind := self.typeof(variable.name)) and not has_constant_list(
                wanted
            ):
                raise Refusal("one value is sometimes a list and sometimes a tuple. Use tuples.")
            if _loses_digits(kind, wanted):
                self._emitter().check_exact(self.loadvar(variable.name), kind, wanted)

    def lower_expr(self, result: Type, node: Any) -> Value:
        if node.op == "cast":
            self._check_exact([node.value], result)
        elif node.op == "build_list":
            self._check_exact(node.items, result.dtype)
        elif node.op == "call" and isinstance(items := self._receiver(node), types.List):
            self._check_exact(node.args, items.dtype)
        elif node.op == "binop" and node.fn in COMPARISONS:
            left, right = self._types([node.lhs, node.rhs])
            if isinstance(left, types.BaseTuple):
                self._check_exact([node.lhs], right)
                self._check_exact([node.rhs], left)
        elif node.op == "static_getitem" and _is_tuple_or_none(
            kind := self.typeof(node.value.name)
        ):
            whole = self._emitter().cast(self.loadvar(node.value.name), kind, kind.type)
            item = self.builder.extract_value(whole, node.index % len(kind.type))
            self.incref(kind.type[node.index], item)
            return self._emitter().cast(item, kind.type[node.index], result)
        plan, values = self._plan_for(node)
        return self._carry_out(plan, values(), result) if plan else super().lower_expr(result, node)

    def _receiver(self, call: Any) -> Type:
        return getattr(self.typeof(call.func.name), "this", None)

    def _plan_for(self, node: Any) -> tuple[Plan | None, Callable[[], list[Value]]]:
        if node.op == "call":
            self._line = None  # The callee notes lines of its own.
            return self._plan_for_call(node)
        if node.op == "getattr":
            plan = self._unit.plan("attribute", self.typeof(node.value.name), node.attr)
            return plan, lambda: self._values([node.value])
        if node.op in ("binop", "inplace_binop"):
            callee, operands = node.fn, [node.lhs, node.rhs]
        elif node.op in ("unary", "getiter"):
            callee, operands = node.fn if node.op == "unary" else node.op, [node.value]
        elif node.op == "getitem":
            callee, operands = operator.getitem, [node.value, node.index]
        else:
            return None, list
        return self._unit.plan_call(callee, self._types(operands)), lambda: self._values(operands)

    def _plan_for_call(self, node: Any) -> tuple[Plan | None, Callable[[], list[Value]]]:
        keywords = dict(node.kws)
        starred = list(self.typeof(node.vararg.name)) if node.vararg else []
        kinds = [*self._types(node.args), *starred, *self._types(keywords.values())]

        def values() -> list[Value]:
            whole = self._values([node.vararg] if node.vararg else [])
            parts = [self.builder.extract_value(whole[0], i) for i in range(len(starred))]
            receiver = [node.func] if isinstance(callee, Handle | types.BoundFunction) else []
            return [
                *self._values([*receiver, *node.args]),
                *parts,
                *self._values(keywords.values()),
            ]

        callee = self.typeof(node.func.name)
        return self._unit.plan_call(callee, kinds, list(keywords)), values

    def _carry_out(self, plan: Plan, values: list[Value], result: Type) -> Value:
        e = self._emitter()
        value = plan.emit(e, *values)
        return e.cast(e.none() if plan.type == types.none else value, plan.type, result)

    def _types(self, variables: Any) -> list[Type]:
        return [self.typeof(variable.name) for variable in variables]

    def _values(self, variables: Any) -> list[Value]:
        return [self.loadvar(variable.name) for variable in variables]

    def _emitter(self) -> Emitter:
        return Emitter(self._unit, self.context, self.builder)


def _is_tuple_or_none(kind: Type) -> bool:
    return isinstance(kind, types.Optional) and isinstance(kind.type, types.BaseTuple)


def _loses_digits(old: Type, new: Type) -> bool:
    """Whether a cast turns an integer into a float."""
    old, new = (kind.type if isinstance(kind, types.Optional) else kind for kind in (old, new))
    if isinstance(old, types.BaseTuple) and isinstance(new, types.BaseTuple):
        return any(map(_loses_digits, old, new))
    return isinstance(old, types.Integer) and isinstance(new, types.Float)


class Emitter:
    """What a plan writes its code with. `b` is LLVM's own builder."""

    def __init__(self, unit: Unit, context: Any, builder: Any) -> None:
        self.unit = unit
        self.b = builder
        # In a C function, which cannot pass an exception on: takes the address of its description.
        self.on_error: Callable[[Value], None] | None = None
        self._context = context

    def none(self) -> Value:
        return self._context.get_dummy_value()

    def cast(self, value: Value, old: Type, new: Type) -> Value:
        return self._context.cast(self.b, value, old, new)

    def widen(self, value: Value, old: Type, new: Type, matters: Value = None) -> Value:
        """As `cast`, but it raises rather than round an integer."""
        self.check_exact(value, old, new, matters)
        return self.cast(value, old, new)

    def check_exact(self, value: Value, old: Type, new: Type, matters: Value = None) -> None:
        if not _loses_digits(old, new):
            return
        b = self.b
        present, value = self.unwrap(value, old)
        present = present if matters is None else b.and_(present, matters)
        old, new = (kind.type if isinstance(kind, types.Optional) else kind for kind in (old, new))
        if isinstance(old, types.BaseTuple):
            for place, kinds in enumerate(zip(old, new, strict=False)):
                self.check_exact(b.extract_value(value, place), *kinds, present)
            return
        value = self.cast(value, old, types.int64)
        large = b.icmp_unsigned(">", b.add(value, I64(2**53)), I64(2**54))
        with b.if_then(b.and_(present, large), likely=False):
            # Halved, as the float nearest to the largest integers does not convert back.
            half = b.fptosi(b.fmul(b.sitofp(value, F64), F64(0.5)), I64)
            self.fail_if(b.icmp_signed("!=", b.add(half, half), value), OverflowError, INEXACT)

    def unwrap(self, value: Value, kind: Type) -> tuple[Value, Value]:
        """Whether a value is not None, and what it is if so."""
        if isinstance(kind, types.Optional):
            optional = self._context.make_helper(self.b, kind, value=value)
            return cgutils.as_bool_bit(self.b, optional.valid), optional.data
        return BIT(kind != types.none), value

    def wrap(self, kind: Type, present: Value, value: Value) -> Value:
        """A `kind | None`."""
        some = self._context.make_optional_value(self.b, kind, value)
        return self.b.select(present, some, self._context.make_optional_none(self.b, kind))

    def tuple(self, kind: Type, items: Sequence[Value]) -> Value:
        return self._context.make_tuple(self.b, kind, items)

    def list(self, kind: Type, address: Value, size: Value) -> Value:
        """A new list of the words at an address."""
        from numba.cpython.listobj import ListInstance

        ok, made = ListInstance.allocate_ex(self._context, self.b, kind, size)
        self.fail_if(self.b.not_(ok), MemoryError)
        made.size = size
        cgutils.raw_memcpy(self.b, made.data, self.b.inttoptr(address, I64.as_pointer()), size, 8)
        return made.value

    def text(self, text: str) -> Value:
        """The address of a C string."""
        return self._context.insert_const_string(self.b.module, text)

    def discard(self, value: Value, kind: Type) -> None:
        """Let go of a result, which may be a list."""
        self._context.nrt.decref(self.b, kind, value)

    def variable(self, kind: Type) -> Value:
        return cgutils.alloca_once(self.b, self._context.get_value_type(kind))

    def fail_if(self, condition: Value, exception: type[BaseException], *arguments: Any) -> None:
        with self.b.if_then(condition, likely=False):
            if self.on_error:
                api = self._context.get_python_api(self.b)
                description = api.serialize_object((exception, arguments, None))
                self.on_error(self.b.ptrtoint(description, I64))
            else:
                self._context.call_conv.return_user_exc(self.b, exception, arguments)

    def call(self, function: Function, args: Sequence[Value], linked: bool = False) -> Value:
        """Call a function, and pass its exceptions on. A `linked` one is in another object file."""
        if not linked:
            self.unit.want(function)
        convention, result = self._context.call_conv, function.result
        if self.unit.in_registers:
            pair = self.b.call(self.unit.wrapper(function), args)
            error = self.b.extract_value(pair, 0)
            with self.b.if_then(cgutils.is_not_null(self.b, error), likely=False):
                self.b.store(error, convention._get_excinfo_argument(self.b.function))
                self.b.ret(callconv.RETCODE_USEREXC)
            return self.b.extract_value(pair, 1)
        callee = self.unit.declaration(function)
        status, value = convention.call_function(self.b, callee, result, function.args, args)
        with self.b.if_then(status.is_error, likely=False):
            if self.on_error:
                self.on_error(self.b.ptrtoint(status.excinfoptr, I64))
            else:
                convention.return_status_propagate(self.b, status)
        signature = typing.signature(result)
        return imputils.fix_returning_optional(self._context, self.b, signature, status, value)

    def numbas(self, operation: Any, kinds: Sequence[Type], args: Sequence[Value]) -> Value:
        """Carry out an operation as Numba would."""
        callee, signature = _numbas_signature(self._context, operation, kinds)
        args = [self.cast(*each) for each in zip(args, kinds, signature.args, strict=True)]
        return self._context.get_function(callee, signature)(self.b, args)


def numbas_result(operation: Any, kinds: Sequence[Type]) -> Type:
    return _numbas_signature(cpu_target.target_context, operation, kinds)[1].return_type


def _numbas_signature(context: Any, operation: Any, kinds: Sequence[Type]) -> tuple[Any, Any]:
    numba = context.typing_context
    callee = operation if isinstance(operation, str) else numba.resolve_value_type(operation)
    return callee, numba.resolve_function_type(callee, tuple(kinds), {})
