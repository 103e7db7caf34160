"""Lambdas, comprehensions and generator expressions, written into the function that holds them.

It works on Numba's IR, before types are known. A built-in function that is given a generator or a
key is replaced by its loop from `library`. A generator is then joined to the one loop that reads
it, so its items are computed when Python would compute them, and no list is made.
"""

import operator
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from inspect import CO_GENERATOR, signature
from itertools import count
from types import CellType, FunctionType, ModuleType
from typing import Any

from numba.core import analysis, ir, ir_utils, postproc

from evsim.compiled.compiler import library
from evsim.compiled.compiler.bytecode import read_function
from evsim.compiled.compiler.refusal import Refusal, at_line_of

Blocks = dict[int, Any]

_LOOPS = {
    sum: library.sum_of,
    any: library.any_of,
    all: library.all_of,
    list: library.list_of,
    next: library.first_of,
    min: library.best_of,
    max: library.best_of,
    sorted: library.sorted_by,
}
_GETTERS = (operator.attrgetter, operator.itemgetter)
_EMPTY = "iterable argument is empty" if sys.version_info >= (3, 12) else "arg is an empty sequence"
_MOST_CALLS = 1000  # Only a function that is handed itself gets this far.
_FUNCTION = (
    "a function inside a method can only be called there, or be the key of min, max, sorted or "
    "sort. Define it at module level."
)
_GENERATOR = (
    "a generator can only go, once, to a for loop, sum, any, all, min, max, sorted, list or next, "
    "or be unpacked. Write a list comprehension, in square brackets."
)


class Inliner:
    def __init__(self, code: Any) -> None:
        self._code = code
        self._scope = code.blocks[min(code.blocks)].scope
        self._numbers = count(max(code.blocks) + 1)  # For labels and names.
        self._definitions: dict[str, list[Any]] = {}
        self._joined: list[Any] = []  # The generators that a loop has taken.
        self._in_generator: dict[int, Any] = {}  # Statements, by id.

    def inline(self) -> None:
        """Blocks are kept in the order of the source, which is the order they are typed in."""
        code = self._code
        code.blocks = self._tidy(code.blocks)
        for calls in count():
            self._index(code.blocks)
            if not any(self._rewrite(*place) for place in _assignments(code.blocks)):
                break
            if calls > _MOST_CALLS:
                raise Refusal("a function inside this one calls itself. Use a loop.")
            _drop_unreached(code.blocks)
        if calls:
            code.blocks = _relabel(code.blocks, count())
            postproc.PostProcessor(code).run()
        code._definitions = ir_utils.build_definitions(code.blocks)

    def finish(self) -> None:
        """What was inlined has no value at run time, so it may only be copied."""
        blocks = self._code.blocks
        self._index(blocks)
        absent = [s for _, s in _assignments(blocks) if self._objection(s.value)]
        reasons = {s.target.name: self._objection(s.value) for s in absent}
        copies = [s for _, s in _assignments(blocks) if self._copied(s.value)]
        while new := [
            s
            for s in copies
            if self._copied(s.value).name in reasons and s.target.name not in reasons
        ]:
            reasons |= {s.target.name: reasons[self._copied(s.value).name] for s in new}
        for statement, source in [(s, self._copied(s.value)) for s in copies]:
            statement.value = source
        for statement in absent:
            statement.value = ir.Const(None, statement.loc)
        for statement in (s for block in blocks.values() for s in block.body):
            assigns = isinstance(statement, ir.Assign)
            used = statement.value if assigns else statement
            for variable in used.list_vars() if isinstance(used, ir.Inst) else ():
                if reason := reasons.get(variable.name):
                    with at_line_of(statement):
                        raise Refusal(reason)
        self._code._definitions = ir_utils.build_definitions(blocks)

    # What a variable holds.

    def _index(self, blocks: Blocks) -> None:
        self._definitions = defaultdict(list)
        for _, statement in _assignments(blocks):
            self._definitions[statement.target.name].append(statement)

    def _definition(self, variable: Any) -> Any:
        """The one statement that a variable's value comes from, through any copies, or None."""
        names, found = [variable.name], []
        for name in names:
            for statement in self._definitions[name]:
                if not isinstance(statement.value, ir.Var):
                    found.append(statement)
                elif statement.value.name not in names:
                    names.append(statement.value.name)
        return found[0] if len(found) == 1 else None

    def _origin(self, variable: Any) -> Any:
        return getattr(self._definition(variable), "value", None)

    def _constant(self, variable: Any) -> Any:
        """A constant, a global or a member of a module, and otherwise `...`."""
        node = self._origin(variable)
        if _is(node, "getattr") and isinstance(module := self._constant(node.value), ModuleType):
            return getattr(module, node.attr, ...)
        return node.value if isinstance(node, ir.Const | ir.Global | ir.FreeVar) else ...

    def _generator_of(self, variable: Any) -> Any:
        """The statement that makes the generator which a variable holds, or None."""
        statement = self._definition(variable)
        if statement and _is(statement.value, "getiter"):
            return self._generator_of(statement.value.value)
        return statement if statement and self._makes_generator(statement.value) else None

    def _makes_generator(self, node: Any) -> bool:
        function: Any = self._origin(node.func) if _is(node, "call") else None
        return _is(function, "make_function") and bool(function.code.co_flags & CO_GENERATOR)

    def _copied(self, node: Any) -> Any:
        """The variable that this only copies, or None. A generator is its own iterator."""
        if _is(node, "getiter") and self._generator_of(node.value):
            return node.value
        return node if isinstance(node, ir.Var) else None

    def _getter(self, node: Any) -> tuple[Any, Sequence[Any]] | None:
        """The class and the arguments of an `attrgetter` or an `itemgetter`."""
        if _is(node, "call") and node.args and not (node.kws or node.vararg):
            kind, given = self._constant(node.func), [*map(self._constant, node.args)]
            wanted = str if kind is operator.attrgetter else int
            if _among(kind, _GETTERS) and all(type(each) is wanted for each in given):
                return kind, given
        return None

    def _objection(self, node: Any) -> str | None:
        if self._makes_generator(node):
            return _GENERATOR
        return _FUNCTION if _is(node, "make_function") or self._getter(node) else None

    # Calls.

    def _rewrite(self, label: int, statement: Any) -> bool:
        node = statement.value
        with at_line_of(statement):
            if _is(node, "iternext") and (made := self._generator_of(node.value)):
                self._join(label, statement, made)
                return True
            if _is(node, "exhaust_iter") and self._generator_of(
                node.value
            ):  # As in `x, y = (...)`.
                callee = self._before(label, statement, ir.Const(list, node.loc))
                call = ir.Expr.call(callee, [node.value], (), node.loc)
                node.value = self._before(label, statement, call)
                return True
            if not _is(node, "call") or node.vararg or node.varkwarg:
                return False
            callee = self._origin(node.func)
            if _is(callee, "make_function") and not self._makes_generator(node):
                self._replace(label, statement, self._load_nested(callee, node, statement))
                return True
            getter = self._getter(callee) or _parts(self._constant(node.func))
            if getter and len(node.args) == 1 and not node.kws:
                self._get(label, statement, *getter)
                return True
            if loop := self._loop_for(node, statement, label):
                self._replace(label, statement, self._load(*loop, statement))
            return bool(loop)

    def _loop_for(self, call: Any, statement: Any, label: int) -> tuple[Any, Any, Any] | None:
        """The function of `library` that stands for this call, and its arguments."""
        callee, args, keywords = self._constant(call.func), [*call.args], dict(call.kws)
        method = self._definition(call.func)
        if "key" in keywords and self._constant(keywords["key"]) is None:
            keywords["key"] = library.itself
        if keywords and not args and method and _is(method.value, "getattr"):
            if method.value.attr != "sort" or keywords.keys() - {"key", "reverse"}:
                return None
            items, method.value = method.value.value, ir.Const(None, method.loc)
            return library.sort_by, [items], keywords
        if callee is library.itself:
            return callee, args, keywords
        if not (args and _among(callee, _LOOPS)):
            return None
        if not (
            callee is sorted or self._generator_of(args[0]) or (keywords and callee is not sum)
        ):
            return None
        if callee in (min, max):
            if len(args) > 1 and "default" in keywords:
                raise Refusal(f"{callee.__name__} takes a default only with one sequence.")
            if len(args) > 1:
                args = [self._before(label, statement, ir.Expr.build_tuple(args, call.loc))]
            args += [callee is min, "default" in keywords, f"{callee.__name__}() {_EMPTY}"]
        elif callee is next:
            args = [args[0], len(args) > 1, id(statement) in self._in_generator, *args[1:]]
        return _LOOPS[callee], args, keywords

    def _get(self, label: int, statement: Any, kind: Any, given: Sequence[Any]) -> None:
        loc, parts = statement.loc, []
        for each in given:
            value = statement.value.args[0]
            if kind is operator.itemgetter:
                index = self._before(label, statement, ir.Const(each, loc))
                value = self._before(label, statement, ir.Expr.getitem(value, index, loc))
            for name in each.split(".") if kind is operator.attrgetter else ():
                value = self._before(label, statement, ir.Expr.getattr(value, name, loc))
            parts.append(value)
        statement.value = parts[0] if len(parts) == 1 else ir.Expr.build_tuple(parts, loc)

    def _before(self, label: int, statement: Any, value: Any) -> Any:
        """A new variable, which is set just before a statement."""
        body = self._code.blocks[label].body
        variable = self._scope.define(f"$value.i{next(self._numbers)}", statement.loc)
        body.insert(_place(body, statement), ir.Assign(value, variable, statement.loc))
        return variable

    def _replace(self, label: int, statement: Any, blocks: Blocks) -> None:
        """Put a function's blocks in the place of a call."""
        block, loc, after = self._code.blocks[label], statement.loc, next(self._numbers)
        place = _place(block.body, statement)
        rest = self._block(block.body[place + 1 :])
        used = self._scope.define(f"$callee.i{after}", loc)  # It must have been set.
        block.body[place:] = [ir.Assign(statement.value.func, used, loc), ir.Jump(min(blocks), loc)]
        for each in blocks.values():
            if isinstance(last := each.terminator, ir.Return):
                each.body[-1:] = [ir.Assign(last.value, statement.target, loc), ir.Jump(after, loc)]
        self._put(label, {label: block, **blocks, after: rest})

    # Generators.

    def _join(self, label: int, statement: Any, made: Any) -> None:
        """A loop's header gives way to the generator: `yield` enters the body, which returns."""
        blocks, loc = self._code.blocks, statement.loc
        graph = analysis.compute_cfg_from_blocks(blocks)
        entries = {
            before
            for before, _ in graph.predecessors(label)
            if label not in graph.dominators()[before]
        }
        home = next(at for at, each in _assignments(blocks) if each is made)
        if _among(made, self._joined) or entries & _reached(blocks, label, avoiding=home):
            raise Refusal(_GENERATOR)
        self._joined.append(made)
        # Its first iterable is evaluated where the generator is written.
        first = self._before(home, made, made.value.args[0])
        call = ir.Expr.call(made.value.func, [first], (), made.loc)
        generator = self._load_nested(self._origin(call.func), call, made)
        ((pause, step),) = [(at, s) for at, s in _assignments(generator) if _yields(s)]
        body, resume, header = generator[pause].body, next(self._numbers), blocks[label]
        place = _place(body, step)
        generator[resume] = self._block(body[place + 1 :])
        body[place:] = [*_copy(header, step.value.value), ir.Jump(header.terminator.truebr, loc)]
        for block in generator.values():
            if isinstance(block.terminator, ir.Return):
                block.body[-1:] = [*_copy(header, None), ir.Jump(header.terminator.falsebr, loc)]
        for before, _ in graph.predecessors(label):
            _redirect(blocks[before], {label: label if before in entries else resume})
        used = self._scope.define(f"$generator.i{resume}", loc)  # It must have been set.
        header.body = [ir.Assign(statement.value.value, used, loc), ir.Jump(min(generator), loc)]
        self._put(label, {label: header, **generator})

    # Reading code.

    def _load_nested(self, node: Any, call: Any, statement: Any) -> Blocks:
        code = node.code
        cells = tuple(CellType(None) for _ in code.co_freevars)
        function = FunctionType(code, self._code.func_id.func.__globals__, None, None, cells)
        if node.defaults is not None:
            given = self._origin(node.defaults)
            size = len(given.items if _is(given, "build_tuple") else given.value)
            function.__defaults__ = tuple(
                ir.Expr.static_getitem(node.defaults, place, None, statement.loc)
                for place in range(size)
            )
        return self._load(function, call.args, dict(call.kws), statement, node.closure or [])

    def _load(
        self,
        function: Any,
        args: Sequence[Any],
        keywords: Mapping[str, Any],
        statement: Any,
        closure: Sequence[Any] = (),
    ) -> Blocks:
        """A function's blocks, with labels and variables of their own and its arguments set."""
        try:
            bound = signature(function).bind(*args, **keywords)
        except TypeError as error:
            raise Refusal(f"the arguments of this call do not fit: {error}.") from None
        bound.apply_defaults()
        arguments, code = [*bound.arguments.values()], function.__code__
        ours, number = code.co_filename == library.__file__, next(self._numbers)
        # Before Python 3.12, := in a comprehension sets a variable of the enclosing function.
        shared = code.co_freevars if code.co_name == "<listcomp>" else ()
        outer = dict(zip(shared, closure, strict=False))
        variables: dict[str, Any] = {}

        def rename(variable: Any, _: None) -> Any:
            if (name := variable.name).partition(".")[0] in outer:
                return outer[name.partition(".")[0]]
            if name not in variables:
                # The library's variables pass for temporary ones, which need no first value.
                new = f"{'$' * ours}{name}.i{number}"
                variables[name] = self._scope.define(new, statement.loc if ours else variable.loc)
            return variables[name]

        blocks = _relabel(self._tidy(read_function(function).blocks), self._numbers)
        ir_utils.visit_vars(blocks, rename, None)
        self._index(blocks)
        for _, each in _assignments(blocks):
            if _is(each.value, "make_function") and each.value.closure:
                each.value.closure = [
                    closure[free.index] if isinstance(free := self._origin(v), ir.FreeVar) else v
                    for v in each.value.closure
                ]
        for _, each in _assignments(blocks):
            node = each.value
            if isinstance(node, ir.Arg):
                given = arguments[node.index]
                is_code = isinstance(given, ir.Var | ir.Expr)
                each.value = given if is_code else ir.Const(given, statement.loc)
            elif isinstance(node, ir.FreeVar):
                each.value = closure[node.index]
            elif _is(node, "cast"):
                each.value = node.value
        for block in blocks.values():
            block.scope = self._scope
            for each in block.body:
                if code.co_flags & CO_GENERATOR or id(statement) in self._in_generator:
                    self._in_generator[id(each)] = each
                if ours:  # An error in the library's loop is at the modeller's line.
                    each.loc = statement.loc
                    if isinstance(each, ir.Assign) and not isinstance(each.value, ir.Var):
                        each.value.loc = statement.loc
        return blocks

    def _tidy(self, blocks: Blocks) -> Blocks:
        blocks = dict(sorted(blocks.items()))
        self._index(blocks)
        for _, statement in _assignments(blocks):
            # A function reads the variables themselves, and not their values when it was made.
            if _is(node := statement.value, "make_function") and node.closure:
                cells = self._definition(node.closure)
                node.closure, cells.value = [*cells.value.items], ir.Const(None, cells.loc)
        for block in blocks.values():
            # Python 3.14 writes any(generator) twice, in case the name `any` has another meaning.
            if isinstance(branch := block.terminator, ir.Branch):
                test = self._origin(branch.cond)
                test = self._origin(test.args[0]) if _is(test, "call") and test.args else test
                if _is(test, "binop") and test.fn is operator.is_:
                    left, right = self._constant(test.lhs), self._constant(test.rhs)
                    if left is right and _among(left, (any, all, tuple)):
                        block.body[-1] = ir.Jump(branch.truebr, branch.loc)
        _drop_unreached(blocks)
        return blocks

    def _block(self, body: list[Any]) -> Any:
        block = ir.Block(self._scope, body[0].loc)
        block.body = body
        return block

    def _put(self, label: int, new: Blocks) -> None:
        blocks: Blocks = {}
        for each, block in self._code.blocks.items():
            blocks |= new if each == label else {each: block}
        self._code.blocks = blocks


def _is(node: Any, operation: str) -> bool:
    return isinstance(node, ir.Expr) and node.op == operation


def _parts(value: Any) -> tuple[Any, Sequence[Any]] | None:
    """As `Inliner._getter`, for one that was made outside the function."""
    return value.__reduce__() if type(value) in _GETTERS else None


def _yields(statement: Any) -> bool:
    return isinstance(statement.value, ir.Yield)


def _among(value: Any, values: Any) -> bool:
    """By identity: Numba's statements are equal if they read alike."""
    return any(value is each for each in values)


def _place(body: list[Any], statement: Any) -> int:
    return next(place for place, each in enumerate(body) if each is statement)


def _assignments(blocks: Blocks) -> list[tuple[int, Any]]:
    return [(label, s) for label, block in blocks.items() for s in block.find_insts(ir.Assign)]


def _copy(header: Any, item: Any) -> Iterator[Any]:
    """What a loop's header does besides asking its iterator, given an item or None at the end."""
    absent: set[str] = set()
    for statement in header.body[:-1]:
        node = statement.value
        if _is(node, "pair_first") and item is not None:
            yield ir.Assign(item, statement.target, statement.loc)
        elif _is(node, "iternext") or absent & {v.name for v in statement.list_vars()}:
            absent.add(statement.target.name)
        else:
            yield ir.Assign(node, statement.target, statement.loc)


def _reached(blocks: Blocks, start: int, avoiding: int | None = None) -> set[int]:
    labels, waiting = {start}, [start]
    while waiting:
        new = {*blocks[waiting.pop()].terminator.get_targets()} - labels - {avoiding}
        labels |= new
        waiting += new
    return labels


def _drop_unreached(blocks: Blocks) -> None:
    for label in blocks.keys() - _reached(blocks, min(blocks)):
        del blocks[label]


def _redirect(block: Any, labels: Mapping[int, int]) -> None:
    last = block.terminator
    targets = [labels.get(label, label) for label in last.get_targets()]
    if isinstance(last, ir.Jump):
        block.body[-1] = ir.Jump(*targets, last.loc)
    elif isinstance(last, ir.Branch):
        block.body[-1] = ir.Branch(last.cond, *targets, last.loc)


def _relabel(blocks: Blocks, numbers: Iterator[int]) -> Blocks:
    labels = dict(zip(blocks, numbers, strict=False))
    for block in blocks.values():
        _redirect(block, labels)
    return {labels[label]: block for label, block in blocks.items()}
