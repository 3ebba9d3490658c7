import torch
from torch import Tensor, nn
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

    def forward(self, x: Tensor, context: Tensor, mask: Tensor | None = None) -> Tensor:
        parts = zip((x, context, context), self.in_proj_weight.chunk(3), self.in_proj_bias.chunk(3), strict=True)
        q, k, v = (F.linear(*part).unflatten(2, (self.heads, -1)).transpose(1, 2) for part in parts)  # heads on axis 1
        mixed = F.scaled_dot_product_attention(q, k, v, None if mask is None else mask.unsqueeze(-3))
        return self.out_proj(mixed.transpose(1, 2).flatten(2))


class FeedForward(nn.Sequential):
    """Given. / 已提供。 [B, T, D] -> [B, T, d_ff] -> [B, T, D]"""

    def __init__(self, d_model: int, d_ff: int) -> None:
        super().__init__(nn.Linear(d_model, d_ff), nn.GELU(approximate="tanh"), nn.Linear(d_ff, d_model))


def teacher_forcing(target, bos, eos, pad):
    """The end is where the input is real and the label is not."""
    inputs, labels = F.pad(target, (1, 0), value=bos), F.pad(target, (0, 1), value=pad)
    return inputs, torch.where(labels.eq(pad) & inputs.ne(pad), eos, labels)


def make_masks(source, inputs, pad):
    (batch, s), t = source.shape, inputs.size(1)
    keep = source.ne(pad).unsqueeze(1)
    steps = torch.arange(t)
    decoder = ~((steps[None, :] > steps[:, None]) | inputs.eq(pad).unsqueeze(1))
    return {"encoder": keep.expand(batch, s, s), "decoder": decoder, "cross": keep.expand(batch, t, s)}


class DecoderBlock(nn.Module):
    def __init__(self, d_model, heads, d_ff, eps=1e-5):
        super().__init__()
        self.norm1, self.norm2, self.norm3 = (nn.LayerNorm(d_model, eps) for _ in range(3))
        self.self_attention = Attention(d_model, heads)
        self.cross_attention = Attention(d_model, heads)
        self.ffn = FeedForward(d_model, d_ff)

    def forward(self, x, memory, self_mask=None, cross_mask=None):
        first = self.self_attention(self.norm1(x), self.norm1(x), self_mask)
        second = self.cross_attention(self.norm2(x + first), memory, cross_mask)
        return x + (first + second + self.ffn(self.norm3(x + first + second)))


def sequence_loss(logits, labels, pad):
    return F.nll_loss(F.log_softmax(logits, 2).transpose(1, 2), labels, ignore_index=pad)
