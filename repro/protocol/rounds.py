"""The prefixes of the problem list at which a run pauses, each a balanced part of the study."""

FIRST_ROUND = 40


def turns(problems: int) -> list[int]:
    """For models that take turns on the same GPUs. Rounds double, so each is loaded only a few times."""
    return _growing(problems, 2.0)


def looks(problems: int) -> list[int]:
    """Where `--until-decided` tests the claims."""
    return _growing(problems, 1.25)


def _growing(problems: int, factor: float) -> list[int]:
    stops, stop = [], FIRST_ROUND
    while stop + FIRST_ROUND // 2 < problems:
        stops.append(stop)
        stop = max(stop + FIRST_ROUND // 2, round(stop * factor))
    return [*stops, problems]
