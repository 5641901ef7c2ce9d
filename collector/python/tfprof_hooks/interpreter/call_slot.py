"""Reads and writes the pointer through which CPython calls an object, its `vectorcall`.

Python 3.7 has no such pointer. There a function is given a subtype, whose `tp_call` serves instead.
"""

from __future__ import annotations

import ctypes
import sys
from ctypes import c_size_t, c_void_p, py_object
from types import FunctionType

# The fields of PyTypeObject that are needed, as offsets from the type's address.
_NAME, _SLOT_OFFSET, _CALL, _FLAGS, _NEXT, _BASE, _DICT = (
    object.__basicsize__ + offset for offset in (8, 40, 112, 152, 208, 240, 248)
)
_TYPE_OF_OBJECT = object.__basicsize__ - ctypes.sizeof(c_void_p)
_HAS_VECTORCALL = 1 << 11
IS_IN_TYPES = sys.version_info[:2] == (3, 7)
_python = ctypes.PyDLL(None)
# Hooks come and go at a window's edges, where an object of ctypes for each access would be slow.
# The pointer starts at the second word, as it may not be null.
_WORD_BYTES = ctypes.sizeof(c_size_t)
_words = ctypes.cast(_WORD_BYTES, ctypes.POINTER(c_size_t))


def _get(address: int) -> int:
    return int(_words[address // _WORD_BYTES - 1])


def _set(address: int, word: int) -> None:
    _words[address // _WORD_BYTES - 1] = word


def _slot(function: object) -> int:
    """Returns the address of the pointer, or 0."""
    kind = id(type(function))
    if IS_IN_TYPES:
        return kind + _CALL if isinstance(function, FunctionType) else 0
    return id(function) + _get(kind + _SLOT_OFFSET) if _get(kind + _FLAGS) & _HAS_VECTORCALL else 0


def read(function: object) -> int | None:
    """Returns None for an object whose calls cannot be told from those of others of its type."""
    slot = _slot(function)
    return (slot and _get(slot)) or None


def of_next(kind: type) -> int:
    """Returns the address of the pointer through which the type's objects give their next item."""
    return id(kind) + _NEXT


def write(function: object, address: int) -> None:
    slot = _slot(function)
    if IS_IN_TYPES:
        is_hooked = address != _get(id(FunctionType) + _CALL)
        if is_hooked:
            _set(id(OPAQUE_FUNCTION) + _CALL, address)
        _set_type(function, is_hooked)
    elif sys.version_info >= (3, 12) and type(function) is FunctionType:
        # This also undoes the calls that the interpreter has specialised for the function.
        _python.PyFunction_SetVectorcall(py_object(function), c_void_p(address))
    elif slot:
        _set(slot, address)


class _EqualToFunction(type):
    """Makes tables by type, such as those of pickle and dill, take the subtype for `function`."""

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is FunctionType

    def __ne__(cls, other: object) -> bool:
        return not cls == other

    def __hash__(cls) -> int:
        return hash(FunctionType)


def _new_function_subtype() -> type:
    """Builds a static type that is never freed, as Python code may not derive from `function`."""
    _python.PyMem_RawCalloc.restype = _python.strdup.restype = c_void_p
    address = _python.PyMem_RawCalloc(c_size_t(1), c_size_t(type.__basicsize__))
    members = {
        "__class__": FunctionType,
        "__doc__": vars(FunctionType)["__doc__"],
        # This makes pickle and copy take an instance by its name, as they do a function.
        "__reduce__": lambda function: function.__qualname__,
    }
    for kept in (members, _EqualToFunction):
        _python.Py_IncRef(py_object(kept))
    fields = {
        0: 1 << 30,  # The reference count.
        _TYPE_OF_OBJECT: id(_EqualToFunction),
        _NAME: _python.strdup(b"function"),
        _BASE: id(FunctionType),
        _DICT: id(members),
    }
    for offset, value in fields.items():
        _set(address + offset, value)
    _python.PyType_Ready(c_void_p(address))
    subtype: type = ctypes.cast(address, py_object).value
    return subtype


# Python 3.11 runs a function without a look at its slot, if its type is exactly `function`.
OPAQUE_FUNCTION = (
    _new_function_subtype() if sys.version_info[:2] in ((3, 7), (3, 11)) else FunctionType
)


def _set_type(function: object, is_opaque: bool) -> None:
    if type(function) is FunctionType or type(function) is OPAQUE_FUNCTION:
        kind = OPAQUE_FUNCTION if is_opaque else FunctionType
        _set(id(function) + _TYPE_OF_OBJECT, id(kind))


def set_opaque(function: object, is_opaque: bool) -> None:
    """Every call of an opaque function goes through its slot. `f(*args)` does so in any case."""
    if not IS_IN_TYPES:
        _set_type(function, is_opaque)
