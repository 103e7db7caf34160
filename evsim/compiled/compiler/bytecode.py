"""From a function's bytecode to Numba's IR.

From Python 3.12 a comprehension borrows its variables from the function, and puts their values back
afterwards. Here it gets variables of its own: a lambda that it calls must still see the function's,
and a variable that is only put back need not have been set.
"""

from types import FunctionType
from typing import Any

from numba.core import bytecode, interpreter, ir, postproc


def read_function(function: FunctionType) -> Any:
    identity = bytecode.FunctionIdentity.from_function(function)
    instructions = bytecode.ByteCode(func_id=identity)
    # `try` is refused. A comprehension's handler only raises again, and Numba fails on nested ones.
    instructions.exception_entries = ()
    code = _Reader(identity).interpret(instructions)
    postproc.PostProcessor(code).run()
    return code


class _Reader(interpreter.Interpreter):  # type: ignore[misc]
    def __init__(self, identity: Any) -> None:
        super().__init__(identity)
        self._offset = 0
        self._borrowed: list[tuple[str, range]] = []  # Each with the offsets of its loop.
        self._put_aside: set[str] = set()

    def _dispatch(self, instruction: Any, keywords: Any) -> Any:
        self._offset = instruction.offset
        return super()._dispatch(instruction, keywords)

    def op_LOAD_FAST_AND_CLEAR(self, instruction: Any, res: str) -> None:
        loop = next(i for i in self.bytecode if i.offset > self._offset and i.opname == "FOR_ITER")
        offsets = range(loop.offset, loop.get_jump_target())
        self._borrowed.append((self.code_locals[instruction.arg], offsets))
        self._put_aside.add(self.store(ir.Const(None, self.loc), res).name)

    def get(self, name: str) -> Any:
        return super().get(self._own(name))

    def store(self, value: Any, name: str, redefine: bool = False) -> Any:
        if not name.startswith("$") and isinstance(value, ir.Var) and self._is_put_aside(value):
            return None
        return super().store(value, self._own(name), redefine)

    def _own(self, name: str) -> str:
        loops = [loop for each, loop in self._borrowed if each == name and self._offset in loop]
        return f"{name}.c{loops[-1].start}" if loops else name

    def _is_put_aside(self, variable: Any) -> bool:
        names = [variable.name]
        for name in names:
            sources = [v.name for v in self.definitions.get(name, ()) if isinstance(v, ir.Var)]
            names += [source for source in sources if source not in names]
        return not self._put_aside.isdisjoint(names)
