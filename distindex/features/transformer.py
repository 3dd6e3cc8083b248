"""DINOv2's vision transformer, as far as its class token.

It is written out because importing timm takes longer than importing torch, and because only one
token is needed of the last block. The tests compare it with timm's.
"""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

PATCH = 14
HEAD_DIMS = 64
EPSILON = 1e-6
# The authors' own checkpoints name these differently from timm's.
RENAMED = {"register_tokens": "reg_token", "mlp.w12": "mlp.fc1", "mlp.w3": "mlp.fc2"}


class Transformer:
    def __init__(
        self, weights: Mapping[str, Tensor], device: torch.device, dtype: torch.dtype
    ) -> None:
        for old, new in RENAMED.items():
            weights = {name.replace(old, new): value.float() for name, value in weights.items()}
        weights = dict(weights)
        self._depth = sum(name.endswith("attn.qkv.weight") for name in weights)
        for block in range(self._depth):  # a layer scale folds into the layer before it
            for scale, layer in (("ls1", "attn.proj"), ("ls2", "mlp.fc2")):
                gamma, name = (
                    weights.pop(f"blocks.{block}.{scale}.gamma"),
                    f"blocks.{block}.{layer}",
                )
                weights[f"{name}.weight"] = weights[f"{name}.weight"] * gamma[:, None]
                weights[f"{name}.bias"] = weights[f"{name}.bias"] * gamma
        # The patch convolution becomes a matrix product: cuDNN spends 15 ms on each new shape.
        weights["patch_embed.proj.weight"] = (
            weights["patch_embed.proj.weight"].permute(0, 2, 3, 1).flatten(1)
        )
        [positions] = weights.pop("pos_embed")
        side = int(len(positions) ** 0.5)
        own, grid = positions.split([len(positions) - side**2, side**2])  # `own` may be empty
        prefix = [weights.pop("cls_token")[0] + own.sum(0), *weights.pop("reg_token", [])]
        self._prefix, self._grid = (
            torch.cat(prefix).to(device, dtype),
            grid.T.reshape(1, -1, side, side).to(device),
        )
        self._weights = {name: value.to(device, dtype) for name, value in weights.items()}
        self._positions: dict[tuple[int, ...], Tensor] = {}

    def __call__(self, images: Tensor) -> Tensor:
        """[images, 3, height, width] -> [images, dims]"""
        patches = images.unfold(2, PATCH, PATCH).unfold(3, PATCH, PATCH).permute(0, 2, 3, 4, 5, 1)
        tokens = self._linear("patch_embed.proj", patches.flatten(3)).flatten(
            1, 2
        ) + self._positions_for(patches.shape[1:3])
        tokens = torch.cat([self._prefix.expand(len(images), -1, -1), tokens], 1)
        for block in range(self._depth):
            tokens = self._block(
                f"blocks.{block}", tokens, 1 if block == self._depth - 1 else tokens.shape[1]
            )
        return self._norm("norm", tokens[:, 0])

    def _block(self, name: str, tokens: Tensor, wanted: int) -> Tensor:
        """The first `wanted` tokens of its output."""
        mixed = self._linear(f"{name}.attn.qkv", self._norm(f"{name}.norm1", tokens))
        queries, keys, values = mixed.unflatten(2, (3, -1, HEAD_DIMS)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(queries[:, :, :wanted], keys, values)
        tokens = self._linear(f"{name}.attn.proj", attended.transpose(1, 2).flatten(2)).add_(
            tokens[:, :wanted]
        )
        hidden = self._linear(f"{name}.mlp.fc1", self._norm(f"{name}.norm2", tokens))
        if hidden.shape[2] == self._weights[f"{name}.mlp.fc2.weight"].shape[1]:
            hidden = functional.gelu(hidden)
        else:  # the giant's gated units
            gates, hidden = hidden.chunk(2, 2)
            hidden = functional.silu(gates) * hidden
        return self._linear(f"{name}.mlp.fc2", hidden).add_(tokens)

    def _positions_for(self, shape: tuple[int, ...]) -> Tensor:
        if shape not in self._positions:
            grid = functional.interpolate(self._grid, shape, mode="bicubic", antialias=True)
            self._positions[shape] = grid[0].flatten(1).T.contiguous().to(self._prefix)
        return self._positions[shape]

    def _linear(self, name: str, values: Tensor) -> Tensor:
        return functional.linear(
            values, self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        )

    def _norm(self, name: str, values: Tensor) -> Tensor:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return functional.layer_norm(values, weight.shape, weight, bias, EPSILON)
