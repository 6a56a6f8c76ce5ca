import itertools

from hypothesis import given
from hypothesis import strategies as st

from repro.protocol.vote import decided, next_trials, winner


def stopped_early(full):
    seen = {}
    while wave := next_trials(seen, len(full)):
        seen |= {trial: full[trial] for trial in wave}
    return seen


def test_a_tie_goes_to_the_label_with_the_lowest_trial():
    assert winner({3: 2, 0: 5, 1: 2, 2: 5}) == 5
    assert winner({0: 1, 1: 4, 2: 3, 3: 3, 4: 4}) == 4


def test_four_agreeing_ratings_decide_only_if_they_win_the_tie():
    assert next_trials({}, 8) == (0, 1, 2, 3)
    assert decided(dict.fromkeys(range(4), 2), 8)
    assert not decided(dict.fromkeys(range(1, 5), 2), 8)
    assert not decided({0: 1, 1: 2, 2: 2, 3: 2, 4: 2}, 8)


def test_every_vote_of_eight_over_three_labels_ends_as_the_full_vote_does():
    for full in itertools.product((1, 3, 5), repeat=8):
        assert winner(stopped_early(full)) == winner(dict(enumerate(full)))


@given(st.lists(st.integers(1, 5), min_size=1, max_size=12))
def test_stopping_early_keeps_the_winner_and_draws_nothing_in_vain(full):
    seen = stopped_early(full)
    assert winner(seen) == winner(dict(enumerate(full)))
    assert not any(decided(dict(enumerate(full[:count])), len(full)) for count in range(len(seen)))


@given(st.dictionaries(st.integers(0, 5), st.integers(1, 5), min_size=2))
def test_decided_means_that_no_way_of_filling_the_gaps_changes_the_winner(seen):
    gaps = [trial for trial in range(6) if trial not in seen]
    fillings = itertools.product(range(1, 6), repeat=len(gaps))
    winners = {winner(seen | dict(zip(gaps, filling, strict=True))) for filling in fillings}
    assert decided(seen, 6) == (len(winners) == 1)
