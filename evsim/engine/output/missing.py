"""Telling a statistic of an empty family, which is a missing value, from a measure's own mistake.

Both raise the same errors, so what counts is where the failing value came from. That is read from
the bytecode, as a function's source may be gone, and calling the measure again could disturb it.
"""

import dis
import re
import sys
from bisect import bisect_right
from collections import defaultdict
from functools import lru_cache
from statistics import StatisticsError
from types import CodeType, FrameType, TracebackType

_DIVISIONS = ("/", "//", "%")
_VARIABLES = {*dis.haslocal, *dis.hasfree}
_JUMPS = {*dis.hasjrel, *dis.hasjabs}
_NO_NEXT = ("JUMP_FORWARD", "JUMP_BACKWARD", "RETURN_VALUE", "RETURN_CONST", "RAISE", "RERAISE")
_STORES = ("STORE_FAST", "STORE_DEREF")


class Looks:
    """The calls that were in progress when a measure found a family empty."""

    def __init__(self) -> None:
        self.calls: list[tuple[int, int]] = []  # A code's id and an offset.
        self.outer: object = None  # The frame that the measure is called from.


def note_empty(looks: Looks) -> None:
    # Speed: `walk_stack` works out line numbers, and code is slow to hash.
    frame: FrameType | None = sys._getframe(1)
    calls, outer = looks.calls, looks.outer
    while frame is not outer and frame is not None:
        calls.append((id(frame.f_code), frame.f_lasti))
        frame = frame.f_back


def is_missing(error: Exception, looks: Looks, world: object) -> bool:
    """Whether the error is that of a mean, a ratio or the like of a family that was empty."""
    if not (looks.calls and _is_about_nothing(error) and error.__traceback__):
        return False
    calls = set(looks.calls)
    link: TracebackType | None = error.__traceback__.tb_next
    while link is not None:
        frame, last = link.tb_frame, link.tb_next is None
        flow = _flow(frame.f_code)
        own = id(frame.f_code)
        empty = frozenset(flow.place(offset) for code, offset in calls if code == own)
        failed = flow.place(link.tb_lasti)
        if last and empty and flow.steps[failed].opname == "RAISE_VARARGS":
            return True  # A library's function has gone through a generator that looked.
        unaffected = frozenset(name for name, value in frame.f_locals.items() if value is world)
        # If the failing call is the one that looked, the next frame says more.
        if _fails_on(flow, failed, empty if last else empty - {failed}, unaffected):
            return True
        link = link.tb_next
    return False


def _is_about_nothing(error: Exception) -> bool:
    """Whether this is how a mean, a maximum or a percentile of no values fails."""
    if isinstance(error, ValueError | IndexError) and re.search(
        "empty|zero-size|size 0", str(error)
    ):
        return True
    return isinstance(error, ZeroDivisionError | StatisticsError)


class _Flow:
    """Which of a function's instructions and variables go into which."""

    def __init__(self, code: CodeType) -> None:
        self.steps = [*dis.get_instructions(code)]
        self._offsets = [step.offset for step in self.steps]
        self._shared = {*code.co_cellvars}  # With inner functions.
        self._depths: list[int] = []  # Of the stack, before each instruction and after the last.
        self._before: dict[int, list[int]] = defaultdict(list)  # What may run just before each.
        jumped: dict[int, int] = {}
        depth = 0
        for index, step in enumerate(self.steps):
            self._depths.append(depth := jumped.get(step.offset, depth))
            if step.opcode in _JUMPS:
                jumped[step.argval] = depth + dis.stack_effect(step.opcode, step.arg, jump=True)
                self._before[self.place(step.argval)].append(index)
            if not step.opname.startswith(_NO_NEXT):
                self._before[index + 1].append(index)
            depth += dis.stack_effect(step.opcode, step.arg, jump=False)
        self._depths.append(depth)
        self._changes = [*filter(None, map(self._change, range(len(self.steps))))]

    def place(self, offset: int) -> int:
        index = bisect_right(self._offsets, offset) - 1
        return index + (self.steps[index].opname == "PRECALL")  # Python 3.11 calls in two steps.

    def fails_on(self, failed: int, empty: frozenset[int], unaffected: frozenset[str]) -> bool:
        """Whether the divisor, or what else the instruction took, comes from the `empty` ones."""
        derived: set[str] = set()

        def is_derived(places: set[int], names: set[str]) -> bool:
            return bool(places & empty or names & derived - unaffected)

        known = -1
        while known < len(derived):
            known = len(derived)
            for places, names, changed in self._changes:
                # The statement that failed has changed nothing.
                if failed not in places and is_derived(places, names):
                    derived |= changed
        step = self.steps[failed]
        divides = step.opname == "BINARY_OP" and step.argrepr.rstrip("=") in _DIVISIONS
        return is_derived(*self._top(failed if divides else failed + 1))

    def _top(self, end: int) -> tuple[set[int], set[str]]:
        return self._inputs(end, self._depths[end] - 1)

    def _inputs(self, end: int, depth: int) -> tuple[set[int], set[str]]:
        """What made the part of the stack above `depth`: instructions, and variables read."""
        places: set[int] = set()
        names: set[str] = set()
        waiting = [*self._before[end]]
        while waiting:
            if (index := waiting.pop()) in places:
                continue
            places.add(index)
            # From Python 3.13 one instruction may load two variables, the first for something else.
            names.update(self._names(index)[-1 if self._depths[index] < depth else 0 :])
            if self._depths[index] == depth and self.steps[index].opname == "COPY":
                depth -= 1  # `a := b` stores a copy of what lies beneath.
            if self._depths[index] > depth:
                waiting += self._before[index]
        # From Python 3.12 a comprehension's own variables are among the function's.
        steps = (self.steps[index] for index in places)
        return places, names - {s.argval for s in steps if s.opname == "LOAD_FAST_AND_CLEAR"}

    def _change(self, index: int) -> tuple[set[int], set[str], set[str]] | None:
        """The inputs of a statement that ends here, and the variables that it may change."""
        step = self.steps[index]
        if step.opname == "FOR_ITER":
            end = next((i for i in reversed(range(index)) if self.steps[i].opname == "GET_ITER"), 0)
            return *self._top(end), self._all_names(index, self.place(step.argval))
        if step.opname.startswith("POP_JUMP"):
            # A test that ends a loop's body jumps to the next round, and not past what it guards.
            loops = [self.place(s.argval) for s in self.steps[:index] if s.opname == "FOR_ITER"]
            return *self._top(index), self._all_names(index, max([self.place(step.argval), *loops]))
        is_call = step.opname == "POP_TOP" and self.steps[index - 1].opname.startswith("CALL")
        if is_call or step.opname in ("STORE_SUBSCR", "STORE_ATTR"):
            places, names = self._inputs(index, self._depths[index + 1])
            return places, names, names | self._shared if is_call else names
        if not step.opname.startswith(_STORES):
            return None
        stored, depth = self._names(index), self._depths[index]
        # The rest of `a, b = ...`.
        for later in self.steps[index:]:
            if not later.opname.startswith(_STORES):
                break
            depth -= later.opname.count("STORE")
            if "LOAD" in later.opname:
                stored = stored[:1] if later is step else stored
                break
        return *self._inputs(index, depth), {*stored}

    def _names(self, index: int) -> tuple[str, ...]:
        step = self.steps[index]
        if step.opcode not in _VARIABLES:
            return ()
        return step.argval if isinstance(step.argval, tuple) else (step.argval,)

    def _all_names(self, start: int, end: int) -> set[str]:
        return {name for index in range(start, end) for name in self._names(index)}


# Speed: once a family has died out, each sample asks the same.
_flow = lru_cache(maxsize=256)(_Flow)
_fails_on = lru_cache(maxsize=256)(_Flow.fails_on)
