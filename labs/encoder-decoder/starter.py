"""Encoder and decoder / 编码器与解码器

Write the three functions and DecoderBlock. Each is scored by itself.
请实现三个函数和 DecoderBlock，每一项单独计分。

Token ids are int64. A mask is boolean, and True where attending is allowed. Modify no argument.
词元编号的类型是 int64。掩码是布尔张量，True 表示允许关注。不要修改任何参数。
"""

import torch
from torch import nn


class Attention(nn.MultiheadAttention):
    """Given. Queries come from x [B, T, D], and keys and values from context [B, S, D]. Returns [B, T, D].

    The mask is [B, T, S], and True where attending is allowed.

    已提供。查询来自 x，键和值来自 context。掩码的形状是 [B, T, S]，True 表示允许关注。
    """

    def __init__(self, d_model: int, heads: int) -> None:
        super().__init__(d_model, heads, batch_first=True)

    def forward(self, x: torch.Tensor, context: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        # PyTorch's layer wants the opposite mask, once for each head. / PyTorch 的这一层要求掩码取反，且每个头一份。
        hidden = None if mask is None else ~mask.repeat_interleave(self.num_heads, dim=0)
        return super().forward(x, context, context, attn_mask=hidden)[0]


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
