"""Float32 arithmetic on a CPU over weights that stay in 16 bits, which halves the memory and changes no number."""

import torch

BLOCK = 1 << 21
"""Weights widened at once. A block of this size is still in the processor's cache when it is multiplied."""


class WideningLinear(torch.nn.Module):
    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        # Plain attributes, which `float()` leaves alone. Weights mapped from the model's file stay there.
        self.narrow = linear.weight.detach()
        self.bias = linear.bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows, width = self.narrow.shape
        columns = inputs.reshape(-1, width).T
        outputs = inputs.new_empty(rows, columns.shape[1])
        step = max(1, BLOCK // width)
        wide = inputs.new_empty(min(step, rows), width)
        for block, out in zip(self.narrow.split(step), outputs.split(step), strict=True):
            torch.mm(wide[: len(block)].copy_(block), columns, out=out)
        result = outputs.T.contiguous().reshape(*inputs.shape[:-1], rows)
        return result if self.bias is None else result + self.bias


def widen(model: torch.nn.Module) -> torch.nn.Module:
    """The model in float32, but for its linear layers' weights."""
    for name, module in list(model.named_modules()):
        if type(module) is torch.nn.Linear:
            model.set_submodule(name, WideningLinear(module))
    return model.float()
