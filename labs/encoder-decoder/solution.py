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


def teacher_forcing(target: Tensor, bos: int, eos: int, pad: int) -> tuple[Tensor, Tensor]:
    column = torch.full((len(target), 1), pad)
    inputs = torch.cat([torch.full_like(column, bos), target], dim=1)  # [B, N + 1]
    labels = torch.cat([target, column], dim=1)
    labels[torch.arange(len(target)), (target != pad).sum(dim=1)] = eos
    return inputs, labels


def make_masks(source: Tensor, inputs: Tensor, pad: int) -> dict[str, Tensor]:
    source_length, length = source.shape[1], inputs.shape[1]
    source_keys = (source != pad)[:, None, :]  # [B, 1, S]
    input_keys = (inputs != pad)[:, None, :]  # [B, 1, T]
    causal = torch.ones(length, length, dtype=torch.bool).tril()
    return {
        "encoder": source_keys.repeat(1, source_length, 1),
        "decoder": input_keys & causal,
        "cross": source_keys.repeat(1, length, 1),
    }


class DecoderBlock(nn.Module):
    def __init__(self, d_model: int, heads: int, d_ff: int) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(d_model)
        self.self_attention = Attention(d_model, heads)
        self.norm2 = nn.LayerNorm(d_model)
        self.cross_attention = Attention(d_model, heads)
        self.norm3 = nn.LayerNorm(d_model)
        self.ffn = FeedForward(d_model, d_ff)

    def forward(self, x: Tensor, memory: Tensor, self_mask: Tensor, cross_mask: Tensor) -> Tensor:
        normed = self.norm1(x)
        h = x + self.self_attention(normed, normed, self_mask)
        h = h + self.cross_attention(self.norm2(h), memory, cross_mask)
        return h + self.ffn(self.norm3(h))


def sequence_loss(logits: Tensor, labels: Tensor, pad: int) -> Tensor:
    log_probabilities = logits.log_softmax(dim=-1)  # [B, T, V]
    losses = -log_probabilities.gather(-1, labels[..., None])[..., 0]  # [B, T]
    real = labels != pad
    return losses[real].mean()
