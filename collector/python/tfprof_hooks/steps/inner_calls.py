"""Tells, by the script's loops, the optimizer calls that are only a part of a turn of the loop."""

from __future__ import annotations

from collections.abc import Collection

from tfprof_hooks.interpreter import positions
from tfprof_hooks.interpreter.positions import Site, loops_around
from tfprof_hooks.interpreter.weak_table import WeakTable

# After so many calls in a row, an optimizer that seemed to be an inner one is the main one.
_MOST_SECOND_CALLS = 1
# These calls are counted late, which must be in time for the default window.
MOST_DOUBTFUL_CALLS = 8
_MOST_NESTED_CALLS = 32
_MOST_PASSING_CALLS = 64


class Use:
    """What is known of one optimizer."""

    def __init__(self, made_at: Site) -> None:
        self.made_at = made_at
        # Where it was first called, and how often it has been called there.
        self.called_at: Site | None = None
        self.calls = 0


def _is_within(inner: Site, outer: Site) -> bool:
    """Whether `inner` is in all the loops of `outer`, and in more."""
    inner_loops, outer_loops = loops_around(inner), loops_around(outer)
    return len(inner_loops) > len(outer_loops) and inner_loops[: len(outer_loops)] == outer_loops


def is_repeated_for(inner: Site, outer: Site) -> bool:
    """As a critic is trained five times for each call of the generator's optimizer."""
    depth = len(loops_around(outer))
    return (
        depth > 0
        and _is_within(inner, outer)
        and all(loop.counts for loop in loops_around(inner)[depth:])
    )


def was_inner(use: Use, site: Site) -> bool:
    """Whether a first call at `site` shows that the other's calls so far were no steps."""
    return use.calls <= _MOST_NESTED_CALLS and is_repeated_for(use.called_at or (), site)


def was_early(use: Use, site: Site) -> bool:
    """Whether a first call at `site` shows that the other's only call did not end its turn."""
    first = use.called_at or ()
    is_beside = loops_around(first) == loops_around(site)
    return use.calls == 1 and is_beside and positions.comes_after(site, first)


def _serves(use: Use, other: Use, site: Site, is_usual: bool) -> bool:
    """As an attack makes an optimizer for each batch of the model's own."""
    if _is_within(other.called_at or (), site):
        return False
    # A new optimizer in a place where turns have had one has replaced that.
    if is_usual and not (other.called_at and _is_within(site, other.called_at)):
        return False
    loops = loops_around(use.made_at)
    # A loop that only makes a list of optimizers is over before any is called.
    if loops_around(site)[: len(loops)] != loops:
        return False
    return _is_within(use.made_at, other.made_at) and (
        other.called_at is None or loops_around(other.called_at)[: len(loops)] == loops
    )


def _stands_in_for(other: Use, site: Site) -> bool:
    """Whether `site` is in the other branch of an `if`, and as deep in loops as the other's."""
    usual = other.called_at
    return (
        usual is not None
        and len(loops_around(usual)) == len(loops_around(site))
        and positions.are_alternatives(usual, site)
    )


def most_in_a_turn(
    known: WeakTable[Use], optimizers: Collection[int], site: Site, is_usual: bool
) -> int:
    """Returns 0 if the call may end a step, and otherwise how often a turn can have it.

    `is_usual` says that a call at this site has been let through before.
    """
    own = [use for key, (_, use) in list(known.items()) if key in optimizers]
    others = [use for key, (_, use) in list(known.items()) if key not in optimizers]
    if any(is_repeated_for(site, other.called_at) for other in others if other.called_at):
        return _MOST_NESTED_CALLS
    loops = loops_around(site)
    served = [
        other for other in others if own and all(_serves(use, other, site, is_usual) for use in own)
    ]
    # One that serves is in a loop of its own, or else is made anew for each call. So one that is
    # called here for a second time has lasted into the next turn, as a successor does.
    if any(use.calls and use.called_at == site for use in own) and any(
        other.called_at and (loops_around(other.called_at) == loops or _stands_in_for(other, site))
        for other in served
    ):
        return _MOST_SECOND_CALLS
    if served:
        # An optimizer that is used once, beside one that is never used, is the script's own.
        is_doubtful = loops == loops_around(own[0].made_at) and not any(
            other.called_at for other in served
        )
        return MOST_DOUBTFUL_CALLS if is_doubtful else _MOST_PASSING_CALLS
    if len(loops) > 1 and loops[-1].counts and any(other.called_at is None for other in others):
        return MOST_DOUBTFUL_CALLS
    # As a discriminator is updated for the real batch, and then for the fake one.
    first = own[0].called_at if own else None
    if first and loops_around(first) == loops and positions.comes_after(site, first):
        return _MOST_SECOND_CALLS
    return 0
