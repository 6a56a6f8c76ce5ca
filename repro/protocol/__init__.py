"""The experiment as pure functions over data: prompts, models, profiles, targets and the vote."""
