"""One object file of the modeller's code in one run, and reading what it reports."""

import ctypes
import pickle
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from evsim.compiled import layout, machine
from evsim.compiled.dependencies import ArgumentKind, Dependencies
from evsim.compiled.host.constants import Constants
from evsim.compiled.host.limits import objections_to_reach, refuse
from evsim.compiled.host.memory import view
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


def exception_at(address: int) -> tuple[Any, Any]:
    """Its class and its arguments."""
    description = _Exception.from_address(address)
    kind, args, _ = pickle.loads(ctypes.string_at(description.data, description.size))
    return kind, args


def compile_model(dependencies: Dependencies) -> machine.Code:
    from evsim.compiled.compiler import entry_points

    return entry_points.compile_model(dependencies)


def decode(runtime: Runtime, kinds: Sequence[ArgumentKind], words: Sequence[int]) -> list[Any]:
    """A timer's arguments."""
    return [
        runtime.codec.decode(kind, word) if isinstance(kind, Kind) else runtime.families[word].cls
        for kind, word in zip(kinds, words, strict=False)
    ]


class ModelCode:
    """What it holds as a constant is added to `constants`."""

    def __init__(
        self,
        runtime: Runtime,
        dependencies: Dependencies,
        loaded: machine.Loaded,
        constants: Constants,
    ) -> None:
        self.dependencies = dependencies
        self.notes = loaded.notes
        self._runtime = runtime
        self._loaded = loaded
        self._sites, self._objects = loaded.notes["sites"], dependencies.objects
        self._line = loaded.words(layout.LINE_SYMBOL, 1)
        self._arguments = loaded.words(layout.ARGUMENTS_SYMBOL, layout.MOST_ARGUMENTS)
        self._raw = runtime.memory.new(
            layout.Unit, number=len(runtime.units), arguments=ctypes.addressof(self._arguments)
        )
        self.forget_calls()
        runtime.units.append(self)
        for text in loaded.notes["texts"]:
            runtime.codec.text(text)
        taken = set()
        for index, name in loaded.notes["reads"]:
            holder = dependencies.objects[index]
            constants.watch(holder, name)
            is_family = isinstance(holder, type) and holder in dependencies.families
            if is_family and name not in dependencies.layouts[holder].columns:
                taken.add(name)
        if taken:
            runtime.proxies.forbid_overrides(taken)

    def hook(self, entry: int, parameters: Sequence[int], label: int) -> int:
        memory = self._runtime.memory
        code = self._loaded.address(layout.HOOK_PREFIX + str(entry))
        return memory.store([code, memory.store(parameters), label, ctypes.addressof(self._raw)])

    def parameters(self, entry: int, interaction: Any, constants: Constants) -> list[int]:
        """The words with which an entry is called for that interaction."""
        representative, words = self.dependencies.entry_points[entry].representative, []
        for holder, name in self.notes["reads"]:
            if holder == representative:  # The code took it from that one.
                constants.watch(interaction, name)
        for name, kind in self.dependencies.parameters.get(representative, {}).items():
            value = getattr(interaction, name)
            if (word := self._runtime.codec.encode(kind, value)) is None:
                raise ModelError(f"{interaction.name}.{name} is {value}, too large to compile.")
            words.append(word)
            constants.watch(interaction, name)
        return words

    def check_numpy(self) -> None:
        number, unlike = self._runtime.codec.from_numpy, self.notes["unlike_numpy"]
        if unlike and (number is not None or self.notes["has_numpy"]):
            raise ModelError(
                f"Compiled code {unlike}, which numpy's numbers do differently, and "
                f"{'a constant' if number is None else repr(number)} is one of numpy's. Convert "
                "each with float(...), int(...) or bool(...), or its array with tolist()."
            )

    def sets_timers(self) -> bool:
        return any(len(site) == 4 and site[1] in ("at", "after", "every") for site in self._sites)

    def timer(self, site: int) -> tuple[str, Any, tuple[ArgumentKind, ...], list[Any]]:
        """Of a timer that it sets: the world's method, the function, the kinds, the arguments."""
        labels, method, function, details = self._sites[site]
        kinds = tuple(map(self._kind, labels, details))
        return method, self._objects[function], kinds, decode(self._runtime, kinds, self._arguments)

    def set_call(self, site: int, call: int) -> None:
        """From now on, the core sets that site's timers by itself."""
        calls = view(layout.Vector, self._raw.calls).data
        ctypes.c_int64.from_address(calls + 8 * site).value = call

    def forget_calls(self) -> None:
        self._runtime.memory.fill(self._raw.calls, [*map(self._region_at, self._sites)])

    def sent(self, site: int) -> list[Any]:
        """The values that it has left for Python, as for `world.observe`."""
        kinds = [self._kind(label, True) for label in self._sites[site][0]]
        return decode(self._runtime, kinds, self._arguments)

    def exception(self, address: int, errors: Errors) -> BaseException:
        """The exception that it raised."""
        kind, args = exception_at(address)
        if kind is not SystemError or not args or type(args[0]) is not int:
            return kind(*args)  # type: ignore[no-any-return]
        site = args[0]
        _, what, *args = self._sites[site]
        try:
            if what == "abandon":
                errors.raise_first()
            if what == "random":
                stream.refuse(*self.sent(site))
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

    def _region_at(self, site: list[Any]) -> int:
        if site[1:2] != ["links"]:
            return 0
        refuse(objections_to_reach(links := self._objects[site[2]]))
        return self._runtime.regions.place_of(links)

    def _kind(self, label: Any, detail: Any) -> ArgumentKind:
        """`detail` is whether it may be None, or the numbers of the families that it may be."""
        if label != "family":
            return Kind(_BASES.get(label) or self._objects[label], detail)
        return () if detail is True else tuple(self._runtime.families[n].cls for n in detail)
