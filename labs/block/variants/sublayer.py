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
    """One rule for a sub-layer, used twice; the attributes are made in another order."""

    def __init__(self, d_model, heads, d_ff, pre_norm=True, eps=1e-5):
        super().__init__()
        self.ffn, self.attention = FeedForward(d_model, d_ff), SelfAttention(d_model, heads)
        self.norm2, self.norm1 = (nn.LayerNorm(d_model, eps) for _ in range(2))
        self.wrap = (lambda h, f, norm: f(norm(h)) + h) if pre_norm else (lambda h, f, norm: norm(f(h) + h))

    def forward(self, x, mask=None):
        x = self.wrap(x, lambda h: self.attention(h, mask=mask), self.norm1)
        return self.wrap(x, self.ffn, self.norm2)


class Stack(nn.Module):
    def __init__(self, layers, d_model, heads, d_ff, pre_norm=True, eps=1e-5):
        super().__init__()
        self.final_norm = nn.LayerNorm(d_model, eps) if pre_norm else None
        self.blocks = nn.Sequential()
        while len(self.blocks) < layers:
            self.blocks.append(Block(d_model, heads, d_ff, eps=eps, pre_norm=pre_norm))

    def forward(self, x, mask=None):
        for index in range(len(self.blocks)):
            x = self.blocks[index](x, mask=mask)
        return x if self.final_norm is None else self.final_norm(x)
