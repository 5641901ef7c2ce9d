"""An optimizer that takes another's place on another line counts in time for a window."""

import pytest

from tests.hooks.test_inner_calls import run

# Each script calls `check` at the end of each turn. The successor begins in turn 21.
SUCCESSIONS = {
    "in the same loop": """
        first, successor = make(), None
        for turn in range(1, 101):
            if turn <= 20:
                call(first)
            if turn > 20:
                successor = successor or make()
                call(successor)
            check(turn)
    """,
    "ahead of another optimizer": """
        first, second, successor = make(), make(), None
        for turn in range(1, 101):
            if turn <= 20:
                call(first)
            else:
                successor = successor or make()
                call(successor)
            call(second)
            check(turn)
    """,
    "made between epochs": """
        first = make()
        for epoch in range(10):
            if epoch == 2:
                successor = make()
            for batch in range(1, 11):
                if epoch < 2:
                    call(first)
                else:
                    call(successor)
                check(10 * epoch + batch)
    """,
    "passed to the same function": """
        def train(optimizer, epoch):
            for batch in range(1, 11):
                call(optimizer)
                check(10 * epoch + batch)
        first = make()
        for epoch in range(10):
            if epoch < 2:
                train(first, epoch)
                continue
            if epoch == 2:
                successor = make()
            train(successor, epoch)
    """,
    "with a loop of its own": """
        first = make()
        for epoch in range(10):
            if epoch == 2:
                successor = make()
            if epoch < 2:
                for batch in range(1, 11):
                    call(first)
                    check(10 * epoch + batch)
            else:
                for batch in range(1, 11):
                    call(successor)
                    check(10 * epoch + batch)
    """,
}

HELPERS = {
    "a calibration follows each epoch": """
        model = make()
        for epoch in range(3):
            for batch in "abcd":
                call(model)
            temperature = make()
            for _ in [0] * 20:
                call(temperature)
    """,
    "a calibration follows some epochs, in a while loop": """
        model, epoch = make(), 0
        while epoch < 3:
            epoch += 1
            for batch in "abcd":
                call(model)
            if epoch == 2:
                temperature = make()
                for _ in [0] * 20:
                    call(temperature)
    """,
    "each turn makes one for a single call": """
        model = make()
        for turn in range(12):
            call(make())
            call(model)
    """,
}


@pytest.mark.parametrize("name", SUCCESSIONS)
def test_only_its_first_step_can_be_counted_late(hooks, finders, library, name):
    counts = {}
    run(hooks, finders, SUCCESSIONS[name], check=lambda turn: counts.update({turn: library.steps}))
    wrong = {turn: count for turn, count in counts.items() if count != turn and turn != 21}
    assert len(counts) == 100
    assert not wrong


@pytest.mark.parametrize("name", HELPERS)
def test_an_optimizer_that_only_helps_is_no_successor(hooks, finders, library, name):
    run(hooks, finders, HELPERS[name])
    assert library.steps == 12
