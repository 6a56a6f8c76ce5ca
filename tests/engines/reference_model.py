"""Qwen3 and Llama in plain numpy, from their papers, as a reference that shares no code with any engine."""

import json

import numpy as np
from safetensors.numpy import load_file


def frequencies(config, size):
    """Each pair of dimensions' angle per position, and the factor on rotated queries and keys."""
    plain = config["rope_theta"] ** -(np.arange(0, size, 2) / size)
    rope = config["rope_scaling"]
    if not rope:
        return plain, 1
    turns = rope["original_max_position_embeddings"] * plain / (2 * np.pi)
    if rope["rope_type"] == "llama3":
        kept, scale = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1]), 1
    else:  # YaRN ramps between the dimensions that make 32 turns and 1 turn in the original context
        ramp = [np.flatnonzero(turns >= 32)[-1], np.flatnonzero(turns <= 1)[0]]
        kept = np.interp(np.arange(size // 2), ramp, [1, 0])
        scale = (0.1 * np.log(rope["factor"]) + 1) * rope.get("attn_factor", 1)
    return plain * (kept + (1 - kept) / rope["factor"]), scale


def log_probabilities(folder, tokens, **changes):
    """Of every token, after each position."""
    config = json.loads((folder / "config.json").read_text()) | changes
    weights = load_file(folder / "model.safetensors")
    heads, count = config["num_attention_heads"], len(tokens)
    size = config.get("head_dim") or config["hidden_size"] // heads
    per_position, scale = frequencies(config, size)
    turn = scale * np.exp(1j * np.outer(np.arange(count), per_position))

    def linear(x, name):
        return x @ weights[f"{name}.weight"].T

    def norm(x, name):
        return (
            x / np.sqrt((x**2).mean(-1, keepdims=True) + config["rms_norm_eps"]) * weights[f"{name}.weight"]
        )

    def project(x, at, kind):
        x = linear(x, f"{at}.{kind}_proj").reshape(count, -1, size).swapaxes(0, 1)
        if kind != "v":
            x = norm(x, f"{at}.{kind}_norm") if config["model_type"] == "qwen3" else x
            x = (x[..., : size // 2] + 1j * x[..., size // 2 :]) * turn
            x = np.concatenate([x.real, x.imag], -1)
        return x.repeat(heads // len(x), 0)

    x = weights["model.embed_tokens.weight"][tokens].astype(np.float64)
    for layer in (f"model.layers.{n}" for n in range(config["num_hidden_layers"])):
        q, k, v = (project(norm(x, f"{layer}.input_layernorm"), f"{layer}.self_attn", kind) for kind in "qkv")
        scores = np.where(np.tri(count, dtype=bool), q @ k.swapaxes(1, 2) / np.sqrt(size), -np.inf)
        x += linear((softmax(scores) @ v).swapaxes(0, 1).reshape(count, -1), f"{layer}.self_attn.o_proj")
        h = norm(x, f"{layer}.post_attention_layernorm")
        gate = linear(h, f"{layer}.mlp.gate_proj")
        x += linear(gate / (1 + np.exp(-gate)) * linear(h, f"{layer}.mlp.up_proj"), f"{layer}.mlp.down_proj")
    return np.log(softmax(linear(norm(x, "model.norm"), "lm_head")))


def softmax(scores):
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)
