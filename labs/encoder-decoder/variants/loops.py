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
    """Row by row, in Python lists."""
    inputs, labels = [], []
    for row in target.tolist():
        words = [token for token in row if token != pad]
        filler = [pad] * (len(row) - len(words))
        inputs.append([bos, *words, *filler])
        labels.append([*words, eos, *filler])
    return torch.tensor(inputs), torch.tensor(labels)


def make_masks(source, inputs, pad):
    def mask(queries, keys, causal):
        rows = range(queries.shape[1])
        return torch.tensor(
            [[[k != pad and not (causal and s > t) for s, k in enumerate(row)] for t in rows] for row in keys.tolist()]
        )

    return {
        "cross": mask(inputs, source, False),
        "decoder": mask(inputs, inputs, True),
        "encoder": mask(source, source, False),
    }


class DecoderBlock(nn.Module):
    def __init__(self, d_model, heads, d_ff):
        super().__init__()
        self.self_attention, self.cross_attention = Attention(d_model, heads), Attention(d_model, heads)
        self.ffn = FeedForward(d_model, d_ff)
        for number in (1, 2, 3):
            self.add_module(f"norm{number}", nn.LayerNorm(d_model))

    def forward(self, x, memory, self_mask, cross_mask):
        branches = [
            (self.norm1, lambda h: self.self_attention(h, h, mask=self_mask)),
            (self.norm2, lambda h: self.cross_attention(h, context=memory, mask=cross_mask)),
            (self.norm3, self.ffn),
        ]
        for norm, branch in branches:
            x = branch(norm(x)) + x
        return x


def sequence_loss(logits, labels, pad):
    terms = [
        scores.logsumexp(0) - scores[label]
        for scores, label in zip(logits.flatten(0, 1), labels.flatten().tolist(), strict=True)
        if label != pad
    ]
    return sum(terms) / len(terms)
