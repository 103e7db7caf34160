"""What is added to a modeller's function: line numbers for errors, and a way out of loops."""

from collections.abc import Sequence
from types import FunctionType
from typing import Any

from llvmlite import ir as llvm

from evsim.compiled.compiler.bridge import I64, Emitter, Refusal
from evsim.compiled.compiler.constants import ConstantPlanner
from evsim.compiled.compiler.emitting import c_function
from evsim.compiled.compiler.subset import check_bytecode

_ITERATIONS = 2**22  # Of loops, between two looks for Ctrl-C.


class Instrumentation:
    def __init__(self, planner: ConstantPlanner, function: FunctionType) -> None:
        check_bytecode(function)
        self._planner = planner
        self._function = function
        self._index = planner.dependencies.index(function)

    def read(self, name: str, value: Any) -> None:
        self._planner.constant(value, name)  # If it is refused, now is when its line is known.
        self._planner.read(self._function, name)

    def is_none(self, holder: Any, name: str) -> bool:
        known = self._planner.dependencies.has_attributes(holder)
        return known and self._planner.read(holder, name) is None

    def raises(self, exception: Any, arguments: Sequence[Any] | None) -> tuple[Any, Any]:
        if not (isinstance(exception, type) and issubclass(exception, BaseException)):
            raise Refusal(
                "raise takes an exception's class by name, as in raise ValueError('why')."
            )
        if arguments is None:
            arguments = ["(compiled code does not build this message)"]
        if exception.__module__ == "builtins":
            return exception, tuple(arguments)
        # By index, because a class from a scenario's file has no name to be found by later.
        index = self._planner.dependencies.index(exception)
        return SystemError, (self._planner.site([], index, *arguments),)

    def at_line(self, e: Emitter, line: int) -> None:
        site = self._planner.site(self._index, line - self._function.__code__.co_firstlineno)
        e.b.store(I64(site), self._planner.line)

    def at_loop(self, e: Emitter) -> None:
        iterations = e.b.add(e.b.load(self._planner.iterations), I64(1))
        e.b.store(iterations, self._planner.iterations)
        with e.b.if_then(
            e.b.icmp_signed("==", e.b.and_(iterations, I64(_ITERATIONS - 1)), I64(0)), likely=False
        ):
            status = e.b.call(c_function(e, "PyErr_CheckSignals", llvm.IntType(32)), [])
            e.b.call(c_function(e, "PyErr_Clear", llvm.VoidType()), [])
            e.fail_if(e.b.icmp_signed("!=", status, status.type(0)), KeyboardInterrupt)
