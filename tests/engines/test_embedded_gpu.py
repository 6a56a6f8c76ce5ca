"""In bfloat16 a near tie can fall either way, so each token is checked against transformers' scores for it."""

import pytest
import torch
from transformers import AutoModelForCausalLM

from tests.engines.scripted import variant
from tests.engines.test_embedded import branching_calls, complete
from tests.tiny_model import save_tiny_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize(
    ("architecture", "settings"), [("llama", {}), ("qwen3", {}), ("mistral", {"sliding_window": 16})]
)
def test_greedy_tokens_are_the_best_ones_up_to_rounding(tmp_path, architecture, settings):
    save_tiny_model(tmp_path, architecture, **settings)
    calls = branching_calls(variant(0, source=tmp_path, top_k=1))
    plain = AutoModelForCausalLM.from_pretrained(tmp_path)
    for call, drawn in zip(calls, complete(calls), strict=True):
        scores = plain(torch.tensor([call.prompt + drawn.ids])).logits[0, len(call.prompt) - 1 : -1]
        shortfall = scores.max(dim=1).values - scores[range(len(drawn.ids)), drawn.ids]
        assert shortfall.max() < 0.25 * scores.std()  # a token picked blindly falls short by about 2.8
