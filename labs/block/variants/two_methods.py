import copy
import functools

import torch
from torch import nn
from torch.nn import functional as F


class SelfAttention(nn.Module):
    """Given. [B, L, D] -> [B, L, D]. The mask is [L, L] or [B, L, L], and is True where attending is allowed.

    已提供。[B, L, D] -> [B, L, D]。掩码的形状是 [L, L] 或 [B, L, L]，True 表示允许关注。
    """

    def __init__(self, d_model: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.in_proj_weight = nn.Parameter(torch.randn(3 * d_model, d_model) / d_model**0.5)
        self.in_proj_bias = nn.Parameter(torch.zeros(3 * d_model))
        self.out_proj = nn.Linear(d_model, d_model)

    def forward(self, x: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        batch, length, _ = x.shape
        packed = F.linear(x, self.in_proj_weight, self.in_proj_bias).view(batch, length, 3, self.heads, -1)
        q, k, v = packed.permute(2, 0, 3, 1, 4).unbind()  # [B, H, L, D / H]
        mixed = F.scaled_dot_product_attention(q, k, v, None if mask is None else mask.unsqueeze(-3))
        return self.out_proj(mixed.transpose(1, 2).flatten(2))


class FeedForward(nn.Sequential):
    """Given. / 已提供。 [B, L, D] -> [B, L, d_ff] -> [B, L, D]"""

    def __init__(self, d_model: int, d_ff: int) -> None:
        super().__init__(nn.Linear(d_model, d_ff), nn.GELU(approximate="tanh"), nn.Linear(d_ff, d_model))


class Block(nn.Module):
    """A method for each order, and dropout that is switched off."""

    def __init__(self, d_model, heads, d_ff, pre_norm, eps, dropout=0.0):
        super().__init__()
        self.attention = SelfAttention(d_model, heads)
        self.ffn = FeedForward(d_model, d_ff)
        self.norm1 = nn.LayerNorm([d_model], eps=eps)
        self.norm2 = copy.deepcopy(self.norm1)
        self.drop = nn.Dropout(dropout)
        self.order = "pre" if pre_norm else "post"

    def pre(self, x, mask):
        first = self.drop(self.attention(self.norm1(x), mask))
        second = self.drop(self.ffn(self.norm2(x + first)))
        return x + (first + second)

    def post(self, x, mask):
        h = self.norm1(torch.add(x, self.drop(self.attention(x, mask))))
        return self.norm2(torch.add(h, self.drop(self.ffn(h))))

    def forward(self, x, mask=None):
        return getattr(self, self.order)(x, mask)


class Stack(nn.Module):
    def __init__(self, layers, d_model, heads, d_ff, pre_norm, eps):
        super().__init__()
        self.blocks = nn.ModuleList(Block(d_model, heads, d_ff, pre_norm, eps) for _ in range(layers))
        self.final_norm = nn.Sequential() if not pre_norm else nn.LayerNorm(d_model, eps)

    def forward(self, x, mask=None):
        return self.final_norm(functools.reduce(lambda h, block: block(h, mask), self.blocks, x.clone()))


if __name__ == "__main__":
    print(Stack(2, 8, 2, 32, True, 1e-5)(torch.randn(1, 3, 8)).shape)
