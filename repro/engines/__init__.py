"""Request in, reply out: vLLM, the embedded engine, OpenAI and Gemini."""
