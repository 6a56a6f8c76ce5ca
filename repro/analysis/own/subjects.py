"""Which of a run's samples are the user's own study, and not the paper's."""

import pandas as pd

from repro.core.run_data import RunData
from repro.protocol.models import PAPER_MODELS
from repro.protocol.tuning import is_tuned


def _studied(run_data: RunData) -> pd.Series[bool]:
    """A substitute counts as part of the paper's study where it stands beside the paper's models."""
    models = run_data.samples["model"]
    names = [model for model in models.cat.categories if model in PAPER_MODELS]
    names += [*run_data.substitutes] if names else []
    return models.isin(names) & run_data.samples["dataset"].isin(run_data.paper_datasets)


def untuned(run_data: RunData) -> pd.Series[bool]:
    models = run_data.samples["model"]
    return ~models.isin([model for model in models.cat.categories if is_tuned(model)])


def own_samples(run_data: RunData) -> pd.Series[bool]:
    """Those of a model that the paper did not study, or on problems that it did not."""
    return untuned(run_data) & ~_studied(run_data)
