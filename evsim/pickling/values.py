"""Values of Python and numpy that pickle refuses, copies wrongly, or stores by private names."""

import copyreg
import gc
import itertools
import os
import random
import sys
import types
import typing
import weakref
from ast import literal_eval
from collections.abc import Callable
from functools import (
    cached_property,
    lru_cache,
    partialmethod,
    singledispatch,
    singledispatchmethod,
)
from importlib import import_module
from typing import Any

import numpy as np

Reduced = tuple[Any, ...]
CACHED = type(lru_cache(len))
_DISPATCHER = singledispatch(repr).__code__  # type: ignore[attr-defined]
_TYPES = {id(kind): name for name, kind in vars(types).items() if isinstance(kind, type)}
_VIEWS = {type(getattr({}, name)()): name for name in ("keys", "values", "items")}


def reduce_value(value: Any) -> Reduced | None:
    kind = type(value)
    if kind in _SIMPLE:
        return _SIMPLE[kind](value)
    if kind in _VIEWS:
        return dictionary_view, (_viewed_by(value), _VIEWS[kind])
    # Each process has its own of these. The environment may hold secrets.
    if kind is type(os.environ):
        return getattr, (os, "environ" if value is os.environ else "environb")
    for module, name in ((sys, "stdin"), (sys, "stdout"), (sys, "stderr")):
        if value is getattr(module, name):
            return getattr, (module, name)
    for module in (random, np.random):
        if value is shared_generator(module):
            return shared_generator, (module,)
    if (kind.__module__, kind.__name__) == ("shapely.geometry.polygon", "LinearRing"):
        return kind, ([*value.coords],)
    if (kind.__module__, kind.__name__) == ("numba.core.registry", "CPUDispatcher"):
        # Numba would store its bytecode, which another version of Python would misread.
        signatures = None if value._can_compile else value.nopython_signatures
        options = {**value.targetoptions, "locals": value.locals}
        return numba_function, (value.py_func, signatures, options)
    if kind.__module__.startswith("numpy") or isinstance(value, np.ndarray):
        return _reduce_numpy(value)
    if isinstance(value, Exception) and _has_own_arguments(kind):
        return new_exception, (kind, value.args), vars(value)
    if isinstance(getattr(kind, "__getattr__", None), types.FunctionType):
        return _past_getattr(value)
    return None


def numba_function(function: Any, signatures: Any, options: dict[str, Any]) -> Any:
    return import_module("numba").jit(signatures, **options)(function)


def reduce_alias(value: Any) -> Reduced | None:
    """For a name of a type. What numpy's stand for varies with its version and with Python's."""
    if numpys := sys.modules.get("numpy.typing"):
        for name in ("ArrayLike", "DTypeLike"):
            if value is vars(numpys).get(name):
                return getattr, (numpys, name)
    return None


def _viewed_by(view: Any) -> Any:
    """The mapping itself, so that the view goes on following it."""
    return gc.get_referents(view)[0]


def _has_own_arguments(kind: Any) -> bool:
    """Pickle would call its `__init__` with those that it passed on to its base."""
    plain = kind.__reduce__ is Exception.__reduce__ and kind.__reduce_ex__ is object.__reduce_ex__
    return plain and isinstance(kind.__init__, types.FunctionType)


def new_exception(kind: type[Exception], arguments: tuple[Any, ...]) -> Exception:
    return kind.__new__(kind, *arguments)


def _past_getattr(value: Any) -> Reduced | None:
    """Loading would ask its `__getattr__` for `__setstate__` while it has no attributes yet."""
    kind = type(value)
    if hasattr(kind, "__setstate__") or kind in copyreg.dispatch_table:
        return None
    reduced = value.__reduce_ex__(5)
    if isinstance(reduced, str) or len(reduced) != 5 or reduced[2] is None:
        return None
    return *reduced, set_state


def set_state(target: Any, state: Any) -> None:
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    if attributes:
        vars(target).update(attributes)
    for name, value in slots.items():
        object.__setattr__(target, name, value)


def reduce_dispatcher(function: Any) -> Reduced | None:
    """For what `singledispatch` returns. Its functions come after it, as they may call it."""
    if function.__code__ is not _DISPATCHER:
        return None
    names = ("__name__", "__qualname__", "__module__", "__doc__", "__wrapped__")
    state = {name: getattr(function, name) for name in names}, dict(function.registry)
    return singledispatch, (repr,), state, None, None, fill_dispatcher


def fill_dispatcher(function: Any, state: tuple[dict[str, Any], dict[type, Any]]) -> None:
    set_attributes(function, state[0])
    for kind, implementation in state[1].items():
        function.register(kind, implementation)


def _dispatching_method(method: Any) -> Reduced:
    state = {"func": method.func, "dispatcher": method.dispatcher}
    return singledispatchmethod, (repr,), state


def _partial_method(method: Any) -> Reduced:
    state = {"func": method.func, "args": method.args, "keywords": method.keywords}
    return partialmethod, (repr,), state, None, None, set_attributes


def _weak_dictionary(mapping: Any) -> Reduced:
    return type(mapping), (), None, None, iter([*mapping.items()])


def by_public_name(value: Any) -> Reduced | None:
    """For a class or a function that pickle would not find, or would find in a private module."""
    if id(value) in _TYPES and value.__module__ == "builtins":
        return getattr, (types, _TYPES[id(value)])
    home, private, _ = (getattr(value, "__module__", None) or "").partition("._")
    name = getattr(value, "__name__", "")
    for module in (np, np.random, sys.modules.get(home) if private else None):
        if module and vars(module).get(name) is value:
            return getattr, (module, name)
    return None


def _reduce_numpy(value: Any) -> Reduced | None:
    if type(value) is np.ma.MaskedArray:
        return masked_array, (value.data, np.ma.getmaskarray(value), value.fill_value)
    if type(value) is np.ndarray:
        return _as_view(value) or _as_array(value)
    if isinstance(value, np.ndarray) and type(value).__reduce__ is np.ndarray.__reduce__:
        return array_as, (np.asarray(value), type(value)), getattr(value, "__dict__", None)
    if isinstance(value, np.generic):
        return scalar, (np.asarray(value),)
    if isinstance(value, np.random.Generator):
        return type(value), (value.bit_generator,)
    if isinstance(value, np.random.BitGenerator):
        return type(value), (value.seed_seq,), {"state": value.state}, None, None, set_attributes
    if isinstance(value, np.random.RandomState):
        return random_state, (value._bit_generator, value.get_state(legacy=False))
    if isinstance(value, np.random.SeedSequence):
        return seed_sequence, (value.state,)
    return by_public_name(value)


def _as_view(array: Any) -> Reduced | None:
    """NumPy would store a slice as an array of its own, cut off from the one that it is part of."""
    whole = array
    while isinstance(whole.base, np.ndarray):
        whole = whole.base
    if whole is array or type(whole) is not np.ndarray or not (whole.flags.forc and array.size):
        return None
    offset = array.ctypes.data - whole.ctypes.data
    return view, (whole, array.shape, array.dtype, offset, array.strides, array.flags.writeable)


def _as_array(array: Any) -> Reduced:
    order = "F" if array.flags.fnc else "C"
    # Its items come after it, as they may refer to it.
    items = array.ravel(order).tolist() if array.dtype.hasobject else array.tobytes(order)
    state = items, order, array.flags.writeable
    return np.empty, (array.shape, array.dtype, order), state, None, None, fill_array


def fill_array(array: Any, state: tuple[Any, str, bool]) -> None:
    items, order, writeable = state
    flat = array.reshape(-1, order=order)
    if isinstance(items, list):
        for index, item in enumerate(items):
            flat[index] = item
    elif items:
        flat[:] = np.frombuffer(items, array.dtype)
    array.flags.writeable = writeable


def view(whole: Any, shape: Any, dtype: Any, offset: int, strides: Any, writeable: bool) -> Any:
    made: Any = np.ndarray(shape, dtype, whole, offset, strides)
    made.flags.writeable &= writeable
    return made


def array_as(array: Any, kind: type) -> Any:
    return array.view(kind)


def masked_array(data: Any, mask: Any, fill_value: Any) -> Any:
    return np.ma.MaskedArray(data, mask, fill_value=fill_value)


def scalar(array: Any) -> Any:
    return array[()]


def random_state(bits: Any, state: dict[str, Any]) -> Any:
    made = np.random.RandomState(bits)
    made.set_state(state)
    return made


def seed_sequence(state: dict[str, Any]) -> Any:
    return np.random.SeedSequence(**state)


def shared_generator(module: Any) -> Any:
    """That behind `random.random` or `numpy.random.rand`."""
    return module.random.__self__


def dictionary_view(mapping: dict[Any, Any], name: str) -> Any:
    return getattr(mapping, name)()


def set_attributes(target: Any, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(target, name, value)


def cached_calls(cached: Any) -> list[tuple[tuple[Any, ...], dict[str, Any], Any]]:
    """The arguments, keywords and results in a `functools.cache`, which cannot list them."""
    size, typed = cached.cache_info().currsize, cached.cache_parameters()["typed"]
    held = [each for each in gc.get_referents(cached) if type(each) is dict and len(each) == size]
    calls = []
    for key in [*next((each for each in reversed(held) if each is not vars(cached)), ())]:
        pairs: tuple[Any, ...]
        parts = key if type(key) is tuple else (key,)
        mark = next((at for at, part in enumerate(parts) if type(part) is object), None)
        if mark is None:
            arguments, pairs = parts[: len(parts) // 2] if typed else parts, ()
        else:
            arguments, pairs = parts[:mark], parts[mark + 1 :]
            pairs = pairs[: (len(pairs) - mark) * 2 // 3] if typed else pairs
        keywords = dict(zip(pairs[::2], pairs[1::2], strict=True))
        calls.append((arguments, keywords, cached(*arguments, **keywords)))
    return calls


def new_cache(options: dict[str, Any]) -> Any:
    def call(*arguments: Any, **keywords: Any) -> Any:
        return known.pop() if known else cached.__wrapped__(*arguments, **keywords)

    known: list[Any] = []
    cached: Any = lru_cache(**options)(call)
    cached._evsim_known = known
    return cached


def fill_cache(cached: Any, state: tuple[dict[str, Any], list[Any]]) -> None:
    attributes, calls = state
    vars(cached).update(attributes)
    for arguments, keywords, result in calls:
        cached._evsim_known[:] = [result]
        cached(*arguments, **keywords)
    cached._evsim_known.clear()


def _count(value: Any) -> Reduced:
    """From Python 3.14 it cannot be pickled."""
    return itertools.count, literal_eval(f"{repr(value).removeprefix('count')[:-1]},)")


_SIMPLE: dict[type, Callable[[Any], Reduced]] = {
    property: lambda p: (property, (p.fget, p.fset, p.fdel, p.__doc__)),
    classmethod: lambda method: (classmethod, (method.__func__,)),
    staticmethod: lambda method: (staticmethod, (method.__func__,)),
    cached_property: lambda p: (cached_property, (p.func,), {"attrname": p.attrname}),
    types.MappingProxyType: lambda mapping: (types.MappingProxyType, (_viewed_by(mapping),)),
    types.CellType: lambda cell: (types.CellType, ()),  # A function that uses it fills it.
    types.GetSetDescriptorType: lambda each: (getattr, (each.__objclass__, each.__name__)),
    typing.ForwardRef: lambda name: (typing.ForwardRef, (name.__forward_arg__,)),
    typing.TypeVar: lambda variable: (typing.TypeVar, (variable.__name__,)),
    typing.ParamSpec: lambda variable: (typing.ParamSpec, (variable.__name__,)),
    typing.TypeVarTuple: lambda variable: (typing.TypeVarTuple, (variable.__name__,)),
    typing.NewType: lambda kind: (typing.NewType, (kind.__name__, kind.__supertype__)),
    weakref.WeakSet: lambda items: (weakref.WeakSet, ([*items],)),
    weakref.WeakKeyDictionary: _weak_dictionary,
    weakref.WeakValueDictionary: _weak_dictionary,
    singledispatchmethod: _dispatching_method,
    partialmethod: _partial_method,
    itertools.count: _count,
}
