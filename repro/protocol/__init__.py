"""The experiment as pure functions over data: prompts, models, providers, profiles, targets and the vote."""
