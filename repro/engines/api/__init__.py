"""Models behind an API: OpenAI, Gemini, and any endpoint that speaks Chat Completions."""
