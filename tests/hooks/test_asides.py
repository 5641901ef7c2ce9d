"""Which spans are an evaluation or a checkpoint, and which are a part of every step."""

import itertools

import pytest

EVALUATION, CHECKPOINT = 1, 2


@pytest.fixture
def asides(hooks, finders, monkeypatch):
    monkeypatch.setattr("time.time_ns", itertools.count(1).__next__)
    hooks.counting.begin(finders.optimizer)
    return hooks.rank.asides


@pytest.fixture
def sign(hooks):
    return hooks.load("recording.asides").Sign


@pytest.fixture
def steps_with_asides(hooks, finders, library, asides):
    """Runs ten steps, of which those given have a span. Returns those that kept theirs."""

    def run(steps, sign):
        starts = {}
        for step in range(1, 11):
            if step in steps and (span := asides.enter(EVALUATION, "key", sign)):
                starts[span.start_ns] = step
                asides.leave(span)
            hooks.counting.end(finders.optimizer)
        return [
            starts[start_ns]
            for name, *rest in library.calls
            if name == "add_aside"
            for start_ns in rest[1:2]
        ]

    return run


@pytest.mark.parametrize(
    ("steps", "kept"),
    [([4, 8], [4, 8]), ([1, 6], [1, 6]), (range(1, 11), []), ([2, 3, 9], [2, 9])],
)
def test_what_most_steps_do_is_part_of_them(steps_with_asides, sign, steps, kept):
    assert steps_with_asides(steps, sign.WEAK) == kept


def test_a_trainers_evaluation_counts_in_every_step(steps_with_asides, sign):
    assert steps_with_asides(range(1, 11), sign.SURE) == list(range(1, 11))


def test_a_step_that_the_user_has_named_may_be_an_evaluation(hooks, finders, library, asides, sign):
    for _ in range(5):
        if span := asides.enter(EVALUATION, "key", sign.SURE):
            asides.leave(span)
        hooks.counting.end(finders.explicit)
    assert library.told("add_aside") == []


@pytest.mark.parametrize(("is_after", "count"), [(True, 5), (False, 0)])
def test_an_evaluation_in_every_turn_comes_after_the_update(
    hooks, finders, library, asides, sign, is_after, count
):
    rounds = hooks.load("steps.optimizers").Rounds()
    rounds.add(rounds)

    def evaluate():
        if span := asides.enter(EVALUATION, "key", sign.STRONG):
            asides.leave(span)

    for _ in range(6):
        if not is_after:
            evaluate()
        rounds.note(finders.optimizer, [id(rounds)])
        if is_after:
            evaluate()
    assert len(library.told("add_aside")) == count


def test_a_checkpoint_is_cut_out_of_its_evaluation(hooks, finders, library, asides, sign):
    outer = asides.enter(EVALUATION, "outer", sign.SURE)
    asides.leave(asides.enter(CHECKPOINT, "inner", sign.SURE))
    asides.leave(outer)
    hooks.counting.end(finders.optimizer)
    pieces = [call[1:] for call in library.calls if call[0] == "add_aside"]
    assert [kind for kind, *_ in pieces] == [EVALUATION, CHECKPOINT, EVALUATION]
    assert all(one[2] == other[1] for one, other in itertools.pairwise(pieces))


@pytest.mark.parametrize(("name", "is_always_seen"), [("IN_WINDOWS", False), ("WEAK", True)])
def test_the_library_learns_if_only_windows_show_an_evaluation(
    hooks, finders, library, asides, sign, name, is_always_seen
):
    hooks.counting.end(finders.optimizer)
    asides.leave(asides.enter(EVALUATION, "key", sign[name]))
    hooks.counting.end(finders.optimizer)
    assert [call[-1] for call in library.calls if call[0] == "add_aside"] == [is_always_seen]


def test_the_time_between_two_saves_is_no_checkpoint(hooks, finders, library, asides, sign):
    for kind in (CHECKPOINT, EVALUATION, CHECKPOINT):
        asides.leave(asides.enter(kind, kind, sign.SURE))
    hooks.counting.end(finders.optimizer)
    assert library.told("add_aside") == [CHECKPOINT, EVALUATION, CHECKPOINT]


def test_a_span_with_a_steps_end_in_it_is_the_training(hooks, finders, library, asides, sign):
    span = asides.enter(EVALUATION, "key", sign.STRONG)
    hooks.counting.end(finders.optimizer)
    asides.leave(span)
    hooks.counting.end(finders.optimizer)
    assert library.told("add_aside") == []
    assert library.told("show_aside")[-1] == 0
