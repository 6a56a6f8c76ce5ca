"""Loading a transformers model, and running it one packed step at a time."""

import gc
from typing import Any

import numpy as np
import psutil
import torch
from transformers import AutoModelForCausalLM
from transformers.modeling_layers import GradientCheckpointingLayer
from transformers.utils import logging

from repro.core.errors import ReproError
from repro.core.hub import loading
from repro.core.model_config import load_config
from repro.engines.embedded import attention
from repro.engines.embedded.cache import Indices
from repro.engines.embedded.widening import widen
from repro.engines.quantizer import import_bitsandbytes
from repro.protocol.variant import Variant, hub_revision

MOST_SLOTS = 1 << 20
CHECKED_TOKENS = 12
WIDENED_FROM = 500_000_000
"""Parameters. A smaller model is kept in float32 on a CPU, which is a little quicker."""


class PackedModel:
    def __init__(self, variant: Variant) -> None:
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        # On a CPU float32 is quicker than bfloat16, and keeps a seeded sample independent of its batch.
        self.dtype = torch.bfloat16 if self.device.type == "cuda" else torch.float32
        try:
            self._model = _load(variant, self.device).to(self.device).eval()
        except torch.OutOfMemoryError as error:
            raise ReproError(
                f"The weights of {variant.source} don't fit in the GPU's free memory. "
                "Free it, or use --engine vllm, which can spread a model over several GPUs."
            ) from error
        config = self._model.config.get_text_config()
        heads = config.num_attention_heads
        slot = (
            2,
            getattr(config, "num_key_value_heads", heads),
            getattr(config, "head_dim", None) or config.hidden_size // heads,
        )
        slot_bytes = config.num_hidden_layers * int(np.prod(slot)) * self.dtype.itemsize
        self.slots = min(self._cache_bytes() // slot_bytes, MOST_SLOTS)
        self.context = min(config.max_position_embeddings, self.slots)
        self._cache = torch.empty(
            (config.num_hidden_layers, self.slots, *slot), dtype=self.dtype, device=self.device
        )
        self._pack(variant.source)

    def interrupt(self) -> None:
        """From any thread: end the step that is running, which on a CPU can take minutes, at its next layer."""

        def refuse(*_: Any) -> None:
            raise InterruptedError("the embedded engine was closed")

        for module in self._model.modules():
            if isinstance(module, GradientCheckpointingLayer):
                module.register_forward_pre_hook(refuse)

    @torch.inference_mode()
    def logits(self, reads: list[tuple[Indices, Indices]]) -> torch.Tensor:
        """For each (new tokens, all slots) of a sequence, the logits that follow its last new token."""
        tokens = np.concatenate([new for new, _ in reads])
        positions = np.concatenate([np.arange(len(slots) - len(new), len(slots)) for new, slots in reads])
        output = self._model(
            input_ids=torch.from_numpy(tokens).to(self.device)[None],
            position_ids=torch.from_numpy(positions).to(self.device)[None],
            logits_to_keep=torch.from_numpy(np.cumsum([len(new) for new, _ in reads]) - 1).to(self.device),
            use_cache=False,
            step=attention.Step(self._cache, [(slots, len(new)) for new, slots in reads]),
        )
        return output.logits[0].float()

    def close(self) -> None:
        """torch keeps freed GPU memory to itself, where the next model and the trainer would find it taken."""
        del self._model, self._cache
        gc.collect()
        torch.cuda.empty_cache()

    def _cache_bytes(self) -> int:
        if self.device.type == "cuda":
            return int(torch.cuda.mem_get_info()[0] * 0.6)
        return int(psutil.virtual_memory().total // 4)

    @torch.inference_mode()
    def _pack(self, source: str) -> None:
        """Switch to packed attention, and prove on this model that it gives transformers' own logits."""
        tokens, slots = np.arange(CHECKED_TOKENS) + 20, np.arange(CHECKED_TOKENS)
        wanted = self._model(input_ids=torch.from_numpy(tokens).to(self.device)[None]).logits[0, -1].float()
        refusal = ReproError(
            f"The embedded engine can't run the architecture of {source}. Use --engine vllm."
        )
        try:
            self._model.set_attn_implementation(attention.NAME)
            self.logits([(tokens[:-2], slots[:-2])])
            got = self.logits([(tokens[:3] + 1, slots[:3] + CHECKED_TOKENS), (tokens[-2:], slots)])[1]
        except (AttributeError, RuntimeError, TypeError, ValueError) as error:
            raise refusal from error
        if (got - wanted).abs().max() > wanted.abs().max() * (1e-3 if self.dtype == torch.float32 else 0.1):
            raise refusal


def _load(variant: Variant, device: torch.device) -> Any:
    logging.disable_progress_bar()
    revision, on_gpu = hub_revision(variant), device.type == "cuda"
    config = load_config(variant.source, revision, variant.config_overrides)
    with loading(variant.source):
        # `use_kernels` would fetch code from the hub and run it.
        model = AutoModelForCausalLM.from_pretrained(
            variant.source,
            revision=revision,
            config=config,
            dtype=torch.bfloat16 if on_gpu else "auto",
            use_kernels=False,
        )
    if variant.adapter:
        import_bitsandbytes()
        from peft import PeftModel

        # Merging into 16 bits would round a small update away.
        wide = model if on_gpu else model.float()
        return PeftModel.from_pretrained(wide, variant.adapter.path).merge_and_unload()
    if on_gpu or model.dtype == torch.float32:
        return model
    return widen(model) if model.num_parameters() >= WIDENED_FROM else model.float()
