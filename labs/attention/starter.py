"""Attention / 注意力

Write the four functions. Each is scored by itself.
请实现下面四个函数，每个函数单独计分。

Numbers are float32, in and out. Modify no argument, and do not cut the gradient.
A mask is boolean, True where attending is allowed, and leaves every query at least one key.
输入和输出的数值都是 float32。不要修改任何参数，也不要截断梯度。
掩码是布尔张量，True 表示允许关注；每个查询至少能看到一个键。
"""

import torch


def softmax(x: torch.Tensor, dim: int) -> torch.Tensor:
    """Return the softmax of x along the axis dim, which may be negative. It must be stable for any finite x.

    返回 x 沿 dim 轴的 softmax，dim 可以是负数。对任何有限的 x 都必须数值稳定。

    Refused / 不可使用: softmax, log_softmax, softmin
    """
    raise NotImplementedError


def causal_mask(length: int) -> torch.Tensor:
    """Return a boolean [length, length] mask. Row t lets query t see key t and the keys before it.

    返回形状为 [length, length] 的布尔掩码。第 t 行允许查询 t 看到键 t 以及它之前的键。
    """
    raise NotImplementedError


def attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
    """Return scaled dot-product attention. A hidden key has no effect, whatever its score.

    返回缩放点积注意力的结果。被遮住的键无论分数多高，都不能产生影响。

    q [..., T, Dk], k [..., S, Dk], v [..., S, Dv] -> [..., T, Dv]
    mask: None, or it broadcasts to / 为 None，或者可以广播到 [..., T, S]

    Refused / 不可使用: scaled_dot_product_attention
    """
    raise NotImplementedError


def multi_head_attention(
    x: torch.Tensor,
    memory: torch.Tensor,
    w_q: torch.Tensor,
    w_k: torch.Tensor,
    w_v: torch.Tensor,
    w_o: torch.Tensor,
    heads: int,
    mask: torch.Tensor | None = None,
) -> torch.Tensor:
    """Attend from x, which gives the queries, to memory, which gives the keys and the values.

    Weights apply as x @ w. A head is D / heads adjacent columns. All the heads of a sample use that sample's mask.

    多头注意力：查询来自 x，键和值来自 memory。
    权重按 x @ w 的方式使用。每个头占相邻的 D / heads 列。同一样本的所有头共用该样本的掩码。

    x [B, T, D], memory [B, S, D], w_q, w_k, w_v, w_o [D, D] -> [B, T, D]
    mask: None, or / 为 None，或者形状为 [B, T, S]

    Refused / 不可使用: nn.MultiheadAttention, multi_head_attention_forward
    """
    raise NotImplementedError
