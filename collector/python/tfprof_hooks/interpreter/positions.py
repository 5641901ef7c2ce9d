"""Tells where in the script a call is, and which loops are around it.

No frame's variables are read, as `f_locals` would keep their values alive.
"""

from __future__ import annotations

import bisect
import dis
import functools
import os
import sys
import weakref
from types import CodeType, FrameType
from typing import NamedTuple, Tuple

from tfprof_hooks.interpreter.weak_table import WeakTable

_OURS = os.path.dirname(os.path.dirname(__file__))
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_NEVER_GOING_ON = ("JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_ABSOLUTE", "RETURN_", "RAISE_", "RERAISE")


class Code:
    """Stands for a code object. Keeping that itself would keep what torch.compile has made of it
    alive for longer than PyTorch's own modules.
    """

    def __init__(self, code: CodeType) -> None:
        self.original = weakref.ref(code)


_codes: WeakTable[Code] = WeakTable()
# The code and the instruction of each frame, from the outermost on.
Site = Tuple[Tuple[Code, int], ...]


def identify(code: CodeType) -> Code:
    return _codes.find(code) or _codes.put(code, Code(code))


class Loop(NamedTuple):
    code: Code
    start: int
    end: int
    # True for a loop that goes by a number, and not through data.
    counts: bool


@functools.lru_cache(maxsize=4096)
def is_scripts_file(path: str) -> bool:
    """Whether the file is the user's own, and no installed package's."""
    is_installed = "site-packages" in path or "dist-packages" in path
    return not is_installed and not path.startswith((_OURS, _STANDARD_LIBRARY, "<frozen"))


def stack() -> list[FrameType]:
    """Returns this thread's frames, from the innermost on."""
    frames = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        frames.append(frame)
        frame = frame.f_back
    return frames


def site() -> Site:
    return tuple(
        (identify(frame.f_code), frame.f_lasti)
        for frame in reversed(stack())
        if is_scripts_file(frame.f_code.co_filename)
    )


def _iterates_over_range(before: list[dis.Instruction], lines: dict[int, int | None]) -> bool:
    for instruction in reversed(before):
        if instruction.argval in ("range", "trange"):
            return True
        if lines.get(instruction.offset) is not None:
            return False
    return False


@functools.lru_cache(maxsize=256)
def _loops_in(owner: Code) -> list[Loop]:
    code = owner.original()
    if code is None:
        return []
    bytecode = dis.Bytecode(code)
    instructions = list(bytecode)
    lines: dict[int, int | None] = dict(dis.findlinestarts(code))
    # From Python 3.12, exception handlers come last, and jump back although they are no loops.
    handlers = getattr(bytecode, "exception_entries", ()) if sys.version_info >= (3, 12) else ()
    body_end = min((each.target for each in handlers), default=len(code.co_code))
    loops: list[Loop] = []
    for index, each in enumerate(instructions):
        if each.opname == "FOR_ITER":
            counts = _iterates_over_range(instructions[max(index - 40, 0) : index], lines)
            first = instructions[index - 1]
            start = first.offset if first.opname == "EXTENDED_ARG" else each.offset
            loops.append(Loop(owner, start, each.argval - 1, counts))
        elif "JUMP" in each.opname and each.argval <= each.offset < body_end:
            # A `while` loop can jump back from several places, and to two.
            same = [loop for loop in loops if loop.start <= each.argval <= loop.end < each.offset]
            if same:
                loops[loops.index(same[-1])] = same[-1]._replace(end=each.offset)
            elif all(loop.start != each.argval for loop in loops):
                loops.append(Loop(owner, each.argval, each.offset, True))
    return sorted(loops, key=lambda loop: loop.start)


@functools.lru_cache(maxsize=256)
def loops_around(where: Site) -> tuple[Loop, ...]:
    """Returns them from the outermost on."""
    return tuple(
        loop
        for code, offset in where
        for loop in _loops_in(code)
        if loop.start <= offset <= loop.end
    )


@functools.lru_cache(maxsize=256)
def _leads_to(owner: Code, start: int, goal: int, turn_start: int) -> bool:
    """Whether the code can get from one offset to the other without a jump back to `turn_start`."""
    code = owner.original()
    if code is None:
        return True
    instructions = list(dis.get_instructions(code))
    offsets = [each.offset for each in instructions]
    # A frame's offset can be that of the cache behind an instruction.
    first, last = (bisect.bisect_right(offsets, each) - 1 for each in (start, goal))
    pending, seen = [first], {first}
    while pending:
        index = pending.pop()
        each = instructions[index]
        following = [] if each.opname.startswith(_NEVER_GOING_ON) else [index + 1]
        if ("JUMP" in each.opname or each.opname == "FOR_ITER") and each.argval > turn_start:
            following.append(bisect.bisect_left(offsets, each.argval))
        pending += [other for other in following if other < len(offsets) and other not in seen]
        seen.update(following)
    return last in seen


def are_alternatives(one: Site, other: Site) -> bool:
    """Whether a turn of a loop reaches only one of the two, as with `if` and `else`."""
    for mine, theirs in zip(one, other):
        if mine != theirs:
            if mine[0] is not theirs[0]:
                return False
            first, second = sorted((mine[1], theirs[1]))
            starts = [
                each.start
                for each in _loops_in(mine[0])
                if each.start <= first < second <= each.end
            ]
            return not _leads_to(mine[0], first, second, max(starts, default=-1))
    return False


def comes_after(later: Site, earlier: Site) -> bool:
    """Whether one turn of a loop reaches the two in that order."""
    for depth, (one, other) in enumerate(zip(later, earlier)):
        if one != other:
            around = [set(loops_around(each[: depth + 1])) for each in (later, earlier)]
            return one[0] is other[0] and one[1] > other[1] and bool(around[0] & around[1])
    return False
