"""A tiny random model that says few things, so that drafts from its other replies are often right and often wrong."""

import numpy as np
from scipy import stats

from tests.tiny_model import save_tiny_model, tiny_tokenizer

LETTERS = "abcde"


def save_stammering_model(folder):
    """It is a Qwen3, like four of the paper's sets of weights. Now and then it closes its thinking."""
    import torch
    from transformers import AutoModelForCausalLM

    save_tiny_model(
        folder, "qwen3", hidden_size=128, head_dim=32, num_hidden_layers=1, initializer_range=0.05
    )
    model = AutoModelForCausalLM.from_pretrained(folder)
    *letters, close = tiny_tokenizer().convert_tokens_to_ids([*LETTERS, "</think>"])
    with torch.no_grad():
        # One coordinate is the same for every token, so the head's first column acts as a bias.
        model.model.embed_tokens.weight[:, 0] = 1
        model.model.layers[0].self_attn.o_proj.weight[0] = 0
        model.model.layers[0].mlp.down_proj.weight[0] = 0
        model.lm_head.weight[:, 0] = -1
        model.lm_head.weight[letters, 0] = 0.5
        model.lm_head.weight[close] = 0
        model.lm_head.weight[close, 0] = 0.42
        model.lm_head.weight[letters, 1:] *= 1.5
    model.save_pretrained(folder)
    return folder


def save_adapter(model, folder):
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM

    torch.manual_seed(0)
    lora = LoraConfig(
        r=32, lora_alpha=64, target_modules=["q_proj", "v_proj", "down_proj"], init_lora_weights=False
    )
    get_peft_model(AutoModelForCausalLM.from_pretrained(model), lora).save_pretrained(folder)
    return folder


def raw_logits(model, prompt, reply):
    """By transformers, for each place of the reply and for the one after it."""
    import torch

    with torch.no_grad():
        return model(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 :]


def chances(model, prompt, reply, variant):
    """The distribution from which each token of the reply should have come."""
    from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

    logits = raw_logits(model, prompt, reply)[:-1]
    for warp in (
        TemperatureLogitsWarper(variant.temperature),
        TopKLogitsWarper(variant.top_k),
        TopPLogitsWarper(variant.top_p),
    ):
        logits = warp(None, logits)
    return logits.double().softmax(-1).numpy()


def fit_of(tokens, wanted):
    """The p-value of how often each token came, and how often each rank, given each place's distribution.

    A count's deviation is a sum of independent draws given the past, so it is near normal whatever the order.
    """
    places = np.arange(len(tokens))
    order = np.argsort(-wanted, axis=1)
    came = np.zeros_like(wanted)
    came[places, tokens] = 1
    if (wanted[places, tokens] == 0).any():
        return 0.0
    came, wanted = (np.hstack([each, np.take_along_axis(each, order, 1)]) for each in (came, wanted))
    variance = (wanted * (1 - wanted)).sum(0)
    tested = variance > 10
    z = (came - wanted).sum(0)[tested] / np.sqrt(variance[tested])
    return min(1.0, 2 * stats.norm.sf(abs(z).max()) * tested.sum())
