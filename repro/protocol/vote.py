"""The majority vote over a problem's ratings, and when it can stop."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache


def winner(ratings: Mapping[int, int]) -> int:
    """The commonest rating, given ratings by trial. A tie goes to the label with the lowest trial number."""
    return Counter(ratings[trial] for trial in sorted(ratings)).most_common(1)[0][0]


def decided(ratings: Mapping[int, int], total: int) -> bool:
    """Whether the winner of `total` ratings is the same however the trials not yet drawn come out."""
    if not ratings:
        return False
    leader = winner(ratings)
    undrawn = [trial for trial in range(total) if trial not in ratings]
    # The worst case is that one rival takes every remaining trial. 0 stands for a label not seen so far.
    rivals = {0, *ratings.values()} - {leader}
    return all(winner({**ratings, **dict.fromkeys(undrawn, rival)}) == leader for rival in rivals)


def next_trials(ratings: Mapping[int, int], total: int) -> tuple[int, ...]:
    """The fewest further trials that could decide the vote, so that none of them is drawn in vain."""
    return _next_trials(tuple(map(ratings.get, range(total))))


@lru_cache(1 << 16)
def _next_trials(by_trial: tuple[int | None, ...]) -> tuple[int, ...]:
    ratings = {trial: rating for trial, rating in enumerate(by_trial) if rating}
    undrawn = tuple(trial for trial, rating in enumerate(by_trial) if not rating)
    leader = winner(ratings) if ratings else 1
    for count in range(len(undrawn)):
        if decided({**ratings, **dict.fromkeys(undrawn[:count], leader)}, len(by_trial)):
            return undrawn[:count]
    return undrawn
