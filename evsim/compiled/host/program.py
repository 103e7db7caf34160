"""A model's compiled methods: getting them, keeping them true, and reading what they report."""

import ctypes
import pickle
from contextlib import suppress
from functools import partial
from typing import Any

from evsim.compiled import layout, machine
from evsim.compiled.dependencies import Dependencies, FamilyLayout
from evsim.compiled.host.constants import Constants
from evsim.compiled.host.runtime import Runtime
from evsim.compiled.kinds import Kind
from evsim.engine.kernel.calls import Errors
from evsim.engine.randomness import stream
from evsim.model.agent import Agent
from evsim.model.errors import ModelError

_BASES = {"bool": bool, "int": int, "float": float, "str": str, "agent": Agent}


class _Exception(ctypes.Structure):
    """How Numba describes one: a pickle of its class, its arguments and its place."""

    _fields_ = [("data", ctypes.c_void_p), ("size", ctypes.c_int32)]


class Program:
    def __init__(self, runtime: Runtime, errors: Errors) -> None:
        self._runtime = runtime
        self._errors = errors
        self._layouts: dict[type[Agent], FamilyLayout] = {}
        self._constants = Constants()
        self._loaded_for: Dependencies | None = None  # While the code that is loaded will do.
        self._stale = True

    def note_family(self, new: FamilyLayout) -> None:
        """Note a new family. If compiled code could meet it, that code must be compiled again."""
        self._layouts[new.family.cls] = new
        # Its defaults are now in the row that new agents are copied from.
        for name in new.columns:
            self._constants.watch(new.family.cls, name)
        if self._loaded_for and not self._loaded_for.covers(new.family.cls):
            self._loaded_for, self._stale = None, True

    def note_rule(self) -> None:
        """Note a new rule. The code that is loaded may well do for it."""
        self._stale = True

    def dependencies(self) -> Dependencies:
        matrix = self._runtime.matrix
        return Dependencies(matrix.rules, self._layouts, matrix.family)

    def load_as_at_first(self) -> None:
        """For a resumed run: the code for the model's own rows, which is likely to be cached."""
        matrix = self._runtime.matrix
        rules = matrix.rules[: len(matrix.model.matrix)]
        self._load(Dependencies(rules, self._layouts, matrix.family))

    def make_ready(self) -> None:
        """Call this before any of the model's compiled code may run."""
        self._constants.check()
        if self._stale:
            dependencies, loaded = self.dependencies(), self._loaded_for
            if loaded is None or not dependencies.calls().keys() <= loaded.calls().keys():
                self._load(loaded := dependencies)
            self._connect(dependencies, loaded)
            self._stale = False
        if self._unlike_numpy:
            self._refuse_numpy()

    def _refuse_numpy(self) -> None:
        number = self._runtime.codec.from_numpy
        if number is not None or self._code.notes["has_numpy"]:
            raise ModelError(
                f"Compiled code {self._unlike_numpy}, which numpy's numbers do differently, and "
                f"{'a constant' if number is None else repr(number)} is one of numpy's. Convert "
                "each with float(...), int(...) or bool(...), or its array with tolist()."
            )

    def timer(self, site: int) -> tuple[str, Any, list[Any]]:
        """The world's method, the function and the arguments of a timer that compiled code sets."""
        labels, method, function = self._sites[site]
        return method, self._objects[function], self._unpack(labels)

    def observed(self, site: int) -> list[Any]:
        """The name and the value that compiled code gives to `world.observe`."""
        return self._unpack(self._sites[site][0])

    def exception(self, address: int) -> BaseException:
        """The exception that compiled code raised."""
        description = _Exception.from_address(address)
        kind, args, _ = pickle.loads(ctypes.string_at(description.data, description.size))
        if kind is not SystemError or not args or type(args[0]) is not int:
            return kind(*args)  # type: ignore[no-any-return]
        labels, what, *args = self._sites[args[0]]
        try:
            if what == "abandon":
                self._errors.raise_first()
            if what == "random":
                stream.refuse(*self._unpack(labels))
            raise self._objects[what](*args)
        except BaseException as error:
            return error

    def with_traceback(self, error: BaseException) -> BaseException:
        """Give an error the modeller's line that compiled code was last at."""
        function, offset = self._sites[self._line[0]]
        code = self._objects[function].__code__
        stand_in = compile("raise error", code.co_filename, "exec")
        # CPython's code for "the same line, and no columns", or a traceback would underline some.
        lines = bytes([0x80 | 13 << 3 | 7, 0]) * len(stand_in.co_code)
        first = code.co_firstlineno + offset
        stand_in = stand_in.replace(co_name=code.co_name, co_firstlineno=first, co_linetable=lines)
        with suppress(BaseException):
            exec(stand_in, {"error": error.with_traceback(None)})
        return error

    def _unpack(self, labels: list[Any]) -> list[Any]:
        runtime = self._runtime
        return [
            runtime.families[word].cls
            if label == "family"
            else runtime.codec.decode(Kind(_BASES.get(label) or self._objects[label], True), word)
            for label, word in zip(labels, self._arguments, strict=False)
        ]

    def _load(self, dependencies: Dependencies) -> None:
        runtime = self._runtime
        code = machine.obtain(dependencies.description, partial(_compile, dependencies))
        self._code, self._sites = code, code.notes["sites"]
        self._loaded_for, self._objects = dependencies, dependencies.objects
        self._line = code.words(layout.LINE_SYMBOL, 1)
        self._arguments = code.words(layout.ARGUMENTS_SYMBOL, layout.MOST_ARGUMENTS)
        self._connected = 0  # How many rules call this code.
        for text in code.notes["texts"]:
            runtime.codec.text(text)
        self._unlike_numpy = code.notes["unlike_numpy"]
        for index, name in code.notes["reads"]:
            holder = dependencies.objects[index]
            self._constants.watch(holder, name)
            is_family = isinstance(holder, type) and holder in dependencies.families
            if is_family and name not in self._layouts[holder].columns:
                runtime.proxies.forbid_override(name)

    def _connect(self, dependencies: Dependencies, loaded: Dependencies) -> None:
        """Point the rules at the loaded code, each with its own parameters."""
        runtime, memory, calls = self._runtime, self._runtime.memory, loaded.calls()
        for (index, role), (entry, owner) in dependencies.hooks.items():
            if index < self._connected:
                continue
            number, words = calls[dependencies.call(entry)], []
            representative = loaded.entry_points[number].representative
            interaction = dependencies.objects[owner or 0]
            for holder, name in self._code.notes["reads"]:
                if holder == representative:  # The code took it from that one.
                    self._constants.watch(interaction, name)
            for name, kind in loaded.parameters.get(representative, {}).items():
                value = getattr(interaction, name)
                if (word := runtime.codec.encode(kind, value)) is None:
                    raise ModelError(f"{interaction.name}.{name} is {value}, too large to compile.")
                words.append(word)
                self._constants.watch(interaction, name)
            code = self._code.address(layout.HOOK_PREFIX + str(number))
            hook = memory.store(
                [code, memory.store(words), runtime.matrix.rules[index].labels[role]]
            )
            setattr(runtime.rules[index], role, hook)
        self._connected = len(runtime.rules)


def _compile(dependencies: Dependencies) -> machine.Code:
    from evsim.compiled.compiler.entry_points import compile_model

    return compile_model(dependencies)
