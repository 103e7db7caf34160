"""A function's code as source text, which any version of Python can compile again."""

import __future__

import ast
import linecache
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from hashlib import sha256
from itertools import chain
from pathlib import PurePath
from types import CodeType
from typing import Any, TypedDict

from evsim.inspection.files import remember, texts_of
from evsim.inspection.usage import nested

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_POSTPONED = __future__.annotations.compiler_flag
_CHANGES = re.compile("add|append|clear|discard|extend|insert|pop|put|remove|set|sort|update")
_trees: dict[str, ast.Module] = {}  # Of the functions that were loaded, by their file's name.


class Source(TypedDict):
    """One function with no decorators. Its keys are part of the checkpoint format."""

    file: str  # Without its folder.
    qualified_name: str
    text: str  # Indented as it was, so that an error points at the right place.
    line: int
    first_line: int  # That of its first decorator.
    enclosed: tuple[str, ...]  # The variables of enclosing functions that it uses.
    imported: tuple[str, ...]  # Python compiles a call on an imported name differently.
    postponed_annotations: bool


def source_of(code: CodeType) -> Source | None:
    """None if no text can be found that compiles to exactly this code."""
    return _source_of(code, code.co_filename, code.co_qualname)


def load_code(source: Source) -> CodeType:
    # Not a real path, or a traceback would show the lines that the file has now.
    digest = sha256(f"{source['line']} {source['text']}".encode()).hexdigest()[:8]
    file = f"saved-{digest}/{source['file']}"
    text = "\n" * (source["line"] - 1) + source["text"] + "\n"
    linecache.cache[file] = len(text), None, _lines(text), file
    remember(file, text)
    _trees[file] = tree_of(source)
    return _compile(source, file)


def changes_in(code: CodeType) -> Iterator[list[str]]:
    """The names that lead to each list, dictionary or the like that the code is seen to change."""
    if source := source_of(code):
        yield from filter(None, map(_names_changed_by, ast.walk(tree_of(source))))


def _names_changed_by(node: ast.AST) -> list[str]:
    """For `ward.beds[3] = 1` or `ward.beds.append(1)`: beds, and then ward."""
    target: ast.AST | None = None
    if isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load):
        target = node.value
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        target = node.func.value if _CHANGES.match(node.func.attr) else None
    names = []
    while isinstance(target, ast.Subscript | ast.Attribute):
        if isinstance(target, ast.Attribute):
            names.append(target.attr)
        target = target.value
    return [*names, target.id] if isinstance(target, ast.Name) else names


@lru_cache(maxsize=4096)
def _source_of(code: CodeType, file: str, qualified_name: str) -> Source | None:
    for text in texts_of(file):
        definitions, imported = _outline(text, _trees.get(file))
        used = (c.co_names + c.co_varnames + c.co_cellvars + c.co_freevars for c in nested(code))
        names = tuple(sorted(imported.intersection(chain(*used))))
        for node in definitions.get((code.co_name, code.co_firstlineno), ()):
            for guess in (names, ()):  # A notebook compiles each statement on its own.
                source = Source(
                    file=PurePath(file).name,
                    qualified_name=qualified_name,
                    text=_text_of(node, text),
                    line=node.lineno,
                    first_line=code.co_firstlineno,
                    enclosed=code.co_freevars,
                    imported=guess,
                    postponed_annotations=bool(code.co_flags & _POSTPONED),
                )
                try:
                    # Type parameters make a scope, which sets a flag and changes nothing else.
                    if _compile(source, file).replace(co_flags=code.co_flags) == code:
                        return source
                except SyntaxError:
                    continue
    return None


@lru_cache(maxsize=64)
def _outline(
    text: str, tree: ast.Module | None
) -> tuple[dict[tuple[str, int], list[Definition]], set[str]]:
    """A file's functions by name and first line, and the names that it imports at the top."""
    try:
        tree = tree or _parse(text)
    except (SyntaxError, ValueError):
        return {}, set()
    definitions: dict[tuple[str, int], list[Definition]] = {}
    for node in ast.walk(tree):
        if isinstance(node, Definition):
            first = [*getattr(node, "decorator_list", ()), node][0]
            key = getattr(node, "name", "<lambda>"), first.lineno
            definitions.setdefault(key, []).append(node)
    return definitions, {*_imported(tree)}


def _imported(node: ast.AST) -> Iterator[str]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.alias):
            yield (child.asname or child.name).partition(".")[0]
        elif not isinstance(child, Definition | ast.ClassDef | ast.expr):
            yield from _imported(child)


def _lines(text: str) -> list[str]:
    """Not `splitlines`, which also splits at form feeds."""
    return [f"{line}\n" for line in text.split("\n")]


def _text_of(node: Definition, text: str) -> str:
    # Columns count bytes.
    lines = [line.encode() for line in _lines(text)[node.lineno - 1 : node.end_lineno]]
    lines[-1] = lines[-1][: node.end_col_offset]
    if isinstance(node, ast.Lambda):
        lines[0] = b" " * node.col_offset + lines[0][node.col_offset :]
    return b"".join(lines).decode()


def _parse(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # They were shown when it was imported.
        return ast.parse(text)


def tree_of(source: Source) -> ast.Module:
    """The function, within empty scopes like those that it came from."""
    text, names = source["text"], source["qualified_name"].split(".")
    if names.pop() == "<lambda>":
        node = _parse(f"(\n{text}\n)").body[0]
        function = node.value
    else:
        indented = text[0].isspace()
        node = _parse(f"if 1:\n{text}").body[0].body[0] if indented else _parse(f"\n{text}").body[0]
        function = node
    ast.increment_lineno(node, source["line"] - 2)
    _keep_only_the_body(function)
    if (first := source["first_line"]) != source["line"]:
        function.decorator_list = [ast.increment_lineno(_parse("_").body[0].value, first - 1)]
    enclosed = ", ".join(source["enclosed"])
    is_function = False
    for name in reversed(names):
        if name == "<locals>":
            is_function = True
            continue
        is_function |= name.startswith("<")
        scope = _parse(f"def _({enclosed}): pass" if is_function else "class _: pass").body[0]
        enclosed = "" if is_function else enclosed
        scope.name, scope.body, node, is_function = name, [node], scope, False
    if enclosed not in ("", "__class__"):  # From a scope that has no name.
        scope = _parse(f"def _({enclosed}): pass").body[0]
        scope.body, node = [node], scope
    return ast.Module(
        [*(_parse(f"import {name}").body[0] for name in source["imported"]), node], []
    )


def _keep_only_the_body(function: Any) -> None:
    """Defaults and annotations are stored as values."""
    arguments = function.args
    arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
    function.returns, function.type_params = None, []
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None


def _compile(source: Source, file: str) -> CodeType:
    flags = _POSTPONED if source["postponed_annotations"] else 0
    with warnings.catch_warnings(action="ignore"):
        code: CodeType = compile(tree_of(source), file, "exec", flags, dont_inherit=True)
    scopes = [name for name in source["qualified_name"].split(".") if name != "<locals>"]
    for name in scopes:
        code = next(each for each in code.co_consts if isinstance(each, CodeType))
        if code.co_name != name:
            code = next(each for each in code.co_consts if isinstance(each, CodeType))
    return code.replace(co_qualname=source["qualified_name"])
