"""A block and a stack / 块与堆叠

Write Block and Stack. The two branches are given.
请实现 Block 和 Stack，两个分支已经给出。

The checks load weights by name, so use the attribute names in the docstrings. Modify no argument.
检查程序按名字载入权重，所以请使用文档字符串中给出的属性名。不要修改任何参数。
"""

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
    """One block: Pre-LN if pre_norm is true, and Post-LN if not. / 一个块：pre_norm 为真时是 Pre-LN，否则是 Post-LN。

    norm1      the LayerNorm that goes with attention  与注意力配套的层归一化
    attention  a SelfAttention                         自注意力
    norm2      the LayerNorm that goes with the FFN    与前馈网络配套的层归一化
    ffn        a FeedForward                           前馈网络
    """

    def __init__(self, d_model: int, heads: int, d_ff: int, pre_norm: bool, eps: float) -> None:
        super().__init__()
        raise NotImplementedError

    def forward(self, x: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        """[B, L, D] -> [B, L, D]. The mask goes to attention as it is. / 掩码原样交给注意力。"""
        raise NotImplementedError


class Stack(nn.Module):
    """`layers` blocks, each with its own weights. / layers 个块，各有各的权重。

    blocks      the blocks, in the order in which they run  各个块，按运行顺序排列
    final_norm  a LayerNorm at the end, for Pre-LN only     末尾的层归一化，只有 Pre-LN 才有
    """

    def __init__(self, layers: int, d_model: int, heads: int, d_ff: int, pre_norm: bool, eps: float) -> None:
        super().__init__()
        raise NotImplementedError

    def forward(self, x: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        """[B, L, D] -> [B, L, D]. Every block gets the same mask. / 每个块都使用同一个掩码。"""
        raise NotImplementedError
