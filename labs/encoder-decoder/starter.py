"""Encoder and decoder / 编码器与解码器

Write the three functions and DecoderBlock. Each is scored by itself.
请实现三个函数和 DecoderBlock，每一项单独计分。

Token ids are int64. A mask is boolean, and True where attending is allowed. Modify no argument.
词元编号的类型是 int64。掩码是布尔张量，True 表示允许关注。不要修改任何参数。
"""

import torch
from torch import nn
from torch.nn import functional as F


class Attention(nn.Module):
    """Given. Queries come from x [B, T, D], and keys and values from context [B, S, D]. Returns [B, T, D].

    The mask is [B, T, S], and True where attending is allowed.

    已提供。查询来自 x，键和值来自 context。掩码的形状是 [B, T, S]，True 表示允许关注。
    """

    def __init__(self, d_model: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.in_proj_weight = nn.Parameter(torch.randn(3 * d_model, d_model) / d_model**0.5)
        self.in_proj_bias = nn.Parameter(torch.zeros(3 * d_model))
        self.out_proj = nn.Linear(d_model, d_model)

    def forward(self, x: torch.Tensor, context: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        parts = zip((x, context, context), self.in_proj_weight.chunk(3), self.in_proj_bias.chunk(3), strict=True)
        q, k, v = (F.linear(*part).unflatten(2, (self.heads, -1)).transpose(1, 2) for part in parts)  # heads on axis 1
        mixed = F.scaled_dot_product_attention(q, k, v, None if mask is None else mask.unsqueeze(-3))
        return self.out_proj(mixed.transpose(1, 2).flatten(2))


class FeedForward(nn.Sequential):
    """Given. / 已提供。 [B, T, D] -> [B, T, d_ff] -> [B, T, D]"""

    def __init__(self, d_model: int, d_ff: int) -> None:
        super().__init__(nn.Linear(d_model, d_ff), nn.GELU(approximate="tanh"), nn.Linear(d_ff, d_model))


def teacher_forcing(target: torch.Tensor, bos: int, eos: int, pad: int) -> tuple[torch.Tensor, torch.Tensor]:
    """From sentences [B, N], padded on the right, make (inputs, labels), both [B, N + 1].

    由右侧填充的句子 [B, N] 得到 (inputs, labels)，形状都是 [B, N + 1]。

    target  a    b    pad
    inputs  bos  a    b    pad
    labels  a    b    eos  pad
    """
    raise NotImplementedError


def make_masks(source: torch.Tensor, inputs: torch.Tensor, pad: int) -> dict[str, torch.Tensor]:
    """From ids [B, S] and [B, T], make the three masks. Padding is hidden as a key, never as a query.

    由编号 [B, S] 和 [B, T] 得到三个掩码。填充位置只在作为键时被遮住，作为查询时不遮。

    encoder  [B, S, S]  the encoder's self-attention  编码器的自注意力
    decoder  [B, T, T]  the decoder's self-attention  解码器的自注意力
    cross    [B, T, S]  cross-attention               交叉注意力
    """
    raise NotImplementedError


class DecoderBlock(nn.Module):
    """A Pre-LN block with three branches, in this order. The checks load weights by these names.

    有三个分支的 Pre-LN 块，顺序如下。检查程序按这些名字载入权重。

    norm1, self_attention   an nn.LayerNorm and an Attention
    norm2, cross_attention  an nn.LayerNorm and an Attention
    norm3, ffn              an nn.LayerNorm and a FeedForward
    """

    def __init__(self, d_model: int, heads: int, d_ff: int) -> None:
        super().__init__()
        raise NotImplementedError

    def forward(
        self, x: torch.Tensor, memory: torch.Tensor, self_mask: torch.Tensor, cross_mask: torch.Tensor
    ) -> torch.Tensor:
        """x [B, T, D], memory [B, S, D], self_mask [B, T, T], cross_mask [B, T, S] -> [B, T, D]"""
        raise NotImplementedError


def sequence_loss(logits: torch.Tensor, labels: torch.Tensor, pad: int) -> torch.Tensor:
    """The mean cross-entropy over all the labels that are not pad, as a scalar tensor. cross_entropy is refused.

    对所有不是 pad 的标签求交叉熵的平均，返回标量张量。不能使用 cross_entropy。

    logits [B, T, V], labels [B, T]
    """
    raise NotImplementedError
