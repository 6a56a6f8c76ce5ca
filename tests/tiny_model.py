"""Models that are made on the spot: a byte-level tokenizer with a chat template, and random weights."""

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

TURNS = "{{ bos_token }}{% for m in messages %}[{{ m.role }}]{{ m.content }}<end>{% endfor %}[assistant]"
TEMPLATES = {
    "plain": TURNS,
    "switch": TURNS + "{% if not enable_thinking %}<think>\n\n</think>\n\n{% endif %}",  # as Qwen3's
    "opens": TURNS + "<think>\n{{ '' }}",  # as R1-Distill-Llama's
}
MERGES = [("e", "a"), ("s", "y"), ("ea", "sy"), ("v", "e"), ("r", "y"), ("ve", "ry"), (".", "<"), (">", "Ċ")]


def tiny_tokenizer(template="switch", marker_tokens=True):
    """It adds a BOS unless told not to, as Llama's does. Without `marker_tokens` a marker is several tokens."""
    from transformers import PreTrainedTokenizerFast

    pieces = ["<s>", "<end>", *sorted(pre_tokenizers.ByteLevel.alphabet()), *(a + b for a, b in MERGES)]
    core = Tokenizer(models.BPE({piece: index for index, piece in enumerate(pieces)}, MERGES))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    core.decoder = decoders.ByteLevel()
    core.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, bos_token="<s>", eos_token="<end>")
    if marker_tokens:
        tokenizer.add_tokens(["<think>", "</think>"])
    tokenizer.chat_template = TEMPLATES[template]
    return tokenizer


def save_tiny_model(folder, architecture="llama", seed=0, **settings):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    tokenizer = tiny_tokenizer()
    tokenizer.save_pretrained(folder)
    shape = {
        "vocab_size": len(tokenizer),
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 8,
        "max_position_embeddings": 4096,
        "initializer_range": 0.2,
        "bos_token_id": 0,
        "eos_token_id": 1,
        "pad_token_id": 1,
    }
    torch.manual_seed(seed)
    AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **shape | settings)).save_pretrained(
        folder
    )
    return folder
