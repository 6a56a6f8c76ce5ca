"""How keys are written for readers. A key that is not the paper's is shown as it is."""

_NAMES = {
    "deepseek-qwen3-8b": "Deepseek Qwen3 8B",
    "deepseek-llama-8b": "Deepseek Llama 8B",
    "qwen3-14b": "Qwen3 14B",
    "qwen3-32b": "Qwen3 32B",
    "gpt-5-mini": "GPT-5 mini",
    "gemini-2.5-flash": "Gemini 2.5 Flash",
    "qwen3-8b": "Qwen3 8B",
    "llama-3.1-8b": "Llama 3.1 8B",
    "aime": "AIME",
    "e2h-arc": "E2H-ARC",
    "e2h-codeforces": "E2H-Codeforces",
    "coordination": "LLM Coordination",
}
PROBE_LABELS = {"difficulty": "Perceived difficulty", "confidence": "Verbalized confidence"}
DIFFICULTY_LABELS = ("very easy", "easy", "moderate", "hard", "very hard")


def label(key: str) -> str:
    """The name of a model or a data set."""
    return _NAMES.get(key, key)
