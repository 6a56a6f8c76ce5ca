"""How keys are written for readers. A key that the kit doesn't know is shown as it is."""

from repro.protocol.models import known_models

_DATASETS = {
    "aime": "AIME",
    "e2h-arc": "E2H-ARC",
    "e2h-codeforces": "E2H-Codeforces",
    "coordination": "LLM Coordination",
}
PROBE_LABELS = {"difficulty": "Perceived difficulty", "confidence": "Verbalized confidence"}
DIFFICULTY_LABELS = ("very easy", "easy", "moderate", "hard", "very hard")


def label(key: str) -> str:
    """The name of a model or a data set."""
    return known_models()[key].name if key in known_models() else _DATASETS.get(key, key)
