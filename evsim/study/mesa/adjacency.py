"""Whether one activation follows another with none of the model's other code between them.

It reads bytecode, because a model from a notebook or a pipe has no source in a worker process.
Whatever it does not recognise counts as other code, so a doubt means that calls are not mixed.
"""

import dis
import sys
from collections.abc import Callable
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any

ACTIVATIONS = ("do", "shuffle_do", "map")
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")
_NAMES = ("LOAD_FAST", "LOAD_DEREF", "LOAD_GLOBAL")
_JUMPS = ("JUMP_BACKWARD", "JUMP_FORWARD")
_PADDING = ("EXTENDED_ARG", "PUSH_NULL", "NOP", "NOT_TAKEN")
# All that is needed to find a set and to call it. Anything else may be a statement of its own.
_EXPRESSIONS = (
    *("LOAD_", "CALL", "PRECALL", "KW_NAMES", "BINARY_", "BUILD_", "COMPARE_OP"),
    *("MAKE_FUNCTION", "SET_FUNCTION_", "GET_ITER", "FOR_ITER", "UNPACK_SEQUENCE"),
)

Method = tuple[bool, tuple[Any, ...]]  # Whether it is a constant; it, or a name and attributes.


class _Statements:
    """The statements of one function that are only an activation, or a loop over such."""

    def __init__(self, code: CodeType) -> None:
        every = list(dis.get_instructions(code))
        self.steps = [each for each in every if each.opname not in _PADDING]
        self.ends: dict[int, int] = {}  # From each step of a call to the one that drops its value.
        self.methods: dict[int, Method | None] = {}
        for index in range(len(self.steps)):
            if self._activates(index) and (end := self._end(index)):
                for inside in range(index, end + 1):
                    self.ends[inside], self.methods[inside] = end, self._method(index + 1)

    def at(self, offset: int) -> int:
        return max(sum(step.offset <= offset for step in self.steps) - 1, 0)

    def start(self, offset: int) -> int:
        return sum(step.offset < offset for step in self.steps)

    def coming(self, index: int) -> Method | None:
        """The method of the activation that comes from here, if nothing comes before it."""
        seen, heading = set(), False
        while index < len(self.steps) and index not in seen:
            if index in self.methods:
                return self.methods[index]
            seen.add(index)
            name = self.steps[index].opname
            if name in _JUMPS:
                index = self.start(self.steps[index].argval)
                continue
            loop_variable = heading and name.startswith("STORE_FAST")
            if not loop_variable and not name.startswith(_EXPRESSIONS):
                return None
            heading = loop_variable or name in ("FOR_ITER", "UNPACK_SEQUENCE")
            index += 1
        return None

    def _activates(self, index: int) -> bool:
        return self.steps[index].opname in _ATTRIBUTES and self.steps[index].argval in ACTIVATIONS

    def _end(self, index: int) -> int | None:
        for later in range(index + 1, len(self.steps)):
            name = self.steps[later].opname
            if name == "POP_TOP":
                return later
            if self._activates(later) or not name.startswith(_EXPRESSIONS):
                break
        return None

    def _method(self, index: int) -> Method | None:
        step = self.steps[index]
        if step.opname == "LOAD_CONST":
            # As in groupby(...).do("shuffle_do", "step").
            return self._method(index + 1) if step.argval in ACTIVATIONS else (True, (step.argval,))
        if not step.opname.startswith(_NAMES):
            return None
        path = [step.argval if isinstance(step.argval, str) else step.argval[0]]
        while self.steps[index := index + 1].opname == "LOAD_ATTR":
            path.append(self.steps[index].argval)
        return False, tuple(path)


_statements = lru_cache(maxsize=256)(_Statements)


def value_is_dropped(frame: FrameType) -> bool:
    """Whether the activation that the frame is making is a statement of its own."""
    statements = _statements(frame.f_code)
    return statements.at(frame.f_lasti) in statements.ends


def may_be_followed(frame: FrameType, method: Any) -> bool:
    """Whether the activation that the frame is making may lead straight to one of `method`."""
    statements = _statements(frame.f_code)
    end = statements.ends.get(statements.at(frame.f_lasti))
    return end is not None and _is(statements.coming(end + 1), frame, method)


def _is(written: Method | None, frame: FrameType, method: Any) -> bool:
    if written is None:
        return False
    constant, (value, *attributes) = written
    if not constant:
        value = frame.f_locals.get(value, frame.f_globals.get(value))
        for name in attributes:
            value = getattr(value, name, None)
    return type(value) is type(method) and bool(value == method)


class Watch:
    """Calls `then` before the frame runs anything but an activation of `method`.

    Only tracing can tell that a loop has made its last call. A debugger's trace is put back.
    """

    def __init__(self, frame: FrameType, method: Any, then: Callable[[], None]) -> None:
        self.frame, self._method, self._then = frame, method, then
        self._before = sys.gettrace(), frame.f_trace
        frame.f_trace = self._trace
        sys.settrace(lambda *_: None)

    def stop(self) -> None:
        sys.settrace(self._before[0])
        self.frame.f_trace = self._before[1]

    def _trace(self, frame: FrameType, event: str, argument: Any) -> Any:
        statements = _statements(frame.f_code)
        coming = statements.coming(statements.start(frame.f_lasti)) if event == "line" else None
        if event != "exception" and not _is(coming, frame, self._method):
            self._then()
        return frame.f_trace
