"""The companies whose APIs the kit calls through their own SDKs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Provider:
    key: str
    """The prefix in `--model KEY:NAME`, and the name of its modules in `engines/api/`."""
    name: str
    """Its classes in those modules are `<name>Client` and, for rehearsals, `<name>StandIn`."""
    url: str
    url_variable: str
    key_variables: tuple[str, ...]
    """These and `url_variable` are the ones that its SDK reads."""
    price_list: str
    """Its id in genai-prices."""
    takes_budgets: bool
    """It takes a number of thinking tokens, which a reply may overrun. Otherwise it takes only named efforts."""
    takes_top_k: bool


PROVIDERS = {
    provider.key: provider
    for provider in (
        Provider(
            key="openai",
            name="OpenAI",
            url="https://api.openai.com/v1",
            url_variable="OPENAI_BASE_URL",
            key_variables=("OPENAI_API_KEY",),
            price_list="openai",
            takes_budgets=False,
            takes_top_k=False,
        ),
        Provider(
            key="gemini",
            name="Gemini",
            url="https://generativelanguage.googleapis.com",
            url_variable="GOOGLE_GEMINI_BASE_URL",
            key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
            price_list="google",
            takes_budgets=True,
            takes_top_k=True,
        ),
    )
}
