"""The core's exports as built-in functions. Speed: a call through ctypes takes ten times as long.

Each takes a function to call if the export fails, and then the export's own arguments. It keeps the
interpreter's lock, which the call backs and lists need.
"""

import ctypes
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, get_type_hints

from evsim.compiled import layout, machine
from evsim.compiled.core.exports import EXPORTS
from evsim.compiled.target import llvm, target_machine

_METH_FASTCALL = 0x80
# Of Python's C API: the result and the parameters. An object's address is an i64.
_API = {
    "PyLong_AsUnsignedLongLongMask": ("i64", "i64"),
    "PyFloat_AsDouble": ("double", "i64"),
    "PyObject_IsTrue": ("i32", "i64"),
    "PyLong_FromLongLong": ("i64", "i64"),
    "PyFloat_FromDouble": ("i64", "double"),
    "PyBool_FromLong": ("i64", "i64"),
    "PyObject_CallOneArg": ("i64", "i64, i64"),
    "Py_DecRef": ("void", "i64"),
    "PyErr_Occurred": ("i64", ""),
    "PyErr_BadArgument": ("i32", ""),
}
# By the letter of a type: its LLVM type, and how to read an object {0} into a variable {1}.
_READ = {
    "i": ("i64", "{1} = call i64 @PyLong_AsUnsignedLongLongMask(i64 {0})"),
    "f": ("double", "{1} = call double @PyFloat_AsDouble(i64 {0})"),
    "b": ("i8 zeroext", "{1}w = call i32 @PyObject_IsTrue(i64 {0})\n{1} = trunc i32 {1}w to i8"),
}
_MAKE = {
    "i": "%made = call i64 @PyLong_FromLongLong(i64 %word)",
    "f": "%x = bitcast i64 %word to double\n%made = call i64 @PyFloat_FromDouble(double %x)",
    "b": "%x = and i64 %word, 255\n%made = call i64 @PyBool_FromLong(i64 %x)",
}
# Numba's convention: a status comes back, and the result and any exception by address.
_ENTRY = """
define i64 @{signature}(i64 %self, i64* %objects, i64 %count) {{
  %result = alloca i64
  %exception = alloca i64
  store i64 0, i64* %result
  store i64 0, i64* %exception
  %fits = icmp eq i64 %count, {count}
  br i1 %fits, label %read, label %miscounted
miscounted:
  call i32 @PyErr_BadArgument()
  br label %raise
read:
  {reading}
  %bad = call i64 @PyErr_Occurred()
  %is_read = icmp eq i64 %bad, 0
  br i1 %is_read, label %run, label %raise
run:
  %address = call i64 @PyLong_AsUnsignedLongLongMask(i64 %self)
  %export = inttoptr i64 %address to i32 (i64*, i64*, {types})*
  %status = call i32 %export(i64* %result, i64* %exception, {arguments})
  %error = call i64 @PyErr_Occurred()
  %is_clear = icmp eq i64 %error, 0
  br i1 %is_clear, label %ran, label %raise
ran:
  %has_failed = icmp sgt i32 %status, 0
  br i1 %has_failed, label %fail, label %give
fail:
  %failed = load i64, i64* %objects
  %place = load i64, i64* %exception
  %number = call i64 @PyLong_FromLongLong(i64 %place)
  %answer = call i64 @PyObject_CallOneArg(i64 %failed, i64 %number)
  call void @Py_DecRef(i64 %number)
  ret i64 %answer
give:
  %word = load i64, i64* %result
  {making}
  ret i64 %made
raise:
  ret i64 0
}}
"""


class _Definition(ctypes.Structure):
    """A `PyMethodDef`."""

    _fields_ = [
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    ]


_definitions: list[_Definition] = []  # A built-in function does not keep its own alive.


def entries_to(core: machine.Loaded) -> dict[str, Callable[..., Any]]:
    for name in _API:
        llvm().add_symbol(name, ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value)
    signatures = {name: _signature(source) for name, source in EXPORTS.items()}
    distinct = sorted({*signatures.values()})
    code = machine.obtain(f"entries {distinct}", partial(_compile, distinct))
    prototype = ctypes.PYFUNCTYPE(
        ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
    )
    new_function = prototype(("PyCFunction_NewEx", ctypes.pythonapi))
    found = {}
    for name, signature in signatures.items():
        address = core.address(layout.EXPORT_PREFIX + name)
        llvm().add_symbol(layout.EXPORT_PREFIX + name, address)  # For compiled models.
        _definitions.append(made := _Definition(name.encode(), code.address(signature)))
        made.flags = _METH_FASTCALL
        found[name] = new_function(ctypes.addressof(made), address, None)
    return found


def _signature(source: Callable[..., Any]) -> str:
    """A letter for each parameter, and one for the result."""
    kinds = get_type_hints(source).values()
    return "".join("f" if kind is float else "b" if kind is bool else "i" for kind in kinds)


def _compile(signatures: list[str]) -> machine.Code:
    lines = [f"declare {result} @{name}({taken})" for name, (result, taken) in _API.items()]
    module = llvm().parse_assembly("\n".join([*lines, *map(_entry, signatures)]))
    module.triple = llvm().get_process_triple()
    module.verify()
    return machine.Code(target_machine().emit_object(module), [*_API], {})


def _entry(signature: str) -> str:
    *parameters, result = list(signature)
    types = [_READ[letter][0] for letter in parameters]
    return _ENTRY.format(
        signature=signature,
        count=len(parameters) + 1,
        reading="\n".join(_reading(parameters)),
        types=", ".join(each.split()[0] for each in types),
        arguments=", ".join(f"{each} %value{n}" for n, each in enumerate(types, 1)),
        making=_MAKE[result],
    )


def _reading(parameters: list[str]) -> Iterator[str]:
    for n, letter in enumerate(parameters, 1):
        yield f"%at{n} = getelementptr i64, i64* %objects, i64 {n}"
        yield f"%object{n} = load i64, i64* %at{n}"
        yield _READ[letter][1].format(f"%object{n}", f"%value{n}")
