"""Flash attention / 分块注意力

Write the five functions.
请实现下面五个函数。

Keep the dtype and modify no argument. The arguments may be on a GPU, so make new tensors with `device=q.device`,
or with `torch.zeros_like` and its relatives. No gradients are needed.
请保持 dtype 不变，不修改任何传入的张量。参数可能位于 GPU 上，所以新建张量时要写 `device=q.device`，
或者使用 `torch.zeros_like` 一类的函数。本实验不需要梯度。
"""

import torch


def online_softmax(
    maximum: torch.Tensor, total: torch.Tensor, scores: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Take in more scores, and return the new (maximum, total). Before any score they are -inf and 0.

    读入一批新的分数，返回新的 (maximum, total)。还没有读入任何分数时，两者分别是 -inf 和 0。

    maximum  [...]     the largest score so far            迄今最大的分数
    total    [...]     the sum of exp(score - maximum)     exp(分数 - maximum) 之和
    scores   [..., S]  the new scores; -inf where masked   新的分数，被遮住的位置为 -inf
    """
    raise NotImplementedError


def absorb_tile(
    maximum: torch.Tensor, total: torch.Tensor, weighted: torch.Tensor, scores: torch.Tensor, values: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Take in a tile of scores and its values, and return the new (maximum, total, weighted). Do not divide yet.

    读入一个分块的分数和对应的值，返回新的 (maximum, total, weighted)。此时还不要做除法。

    maximum, total  [..., T]      as above, for each query                  同上，每个查询一份
    weighted        [..., T, Dv]  the sum of exp(score - maximum) * value   exp(分数 - maximum) * 值 之和
    scores          [..., T, S]
    values          [..., S, Dv]
    """
    raise NotImplementedError


def tile_scores(q: torch.Tensor, k: torch.Tensor, q_start: int, k_start: int) -> torch.Tensor:
    """Return the scaled scores [..., T, S] of q [..., T, Dk] and k [..., S, Dk], with -inf where the key comes later.

    The first query is at position q_start of the whole sequence, and the first key at k_start.

    返回 q [..., T, Dk] 与 k [..., S, Dk] 缩放后的分数 [..., T, S]；键的位置晚于查询时填 -inf。
    第一个查询在整条序列中的位置是 q_start，第一个键的位置是 k_start。
    """
    raise NotImplementedError


def tiled_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, tile: int) -> torch.Tensor:
    """Return causal attention [..., L, Dv], taking at most `tile` queries and `tile` keys at a time.

    返回因果注意力的结果 [..., L, Dv]，每次最多处理 tile 个查询和 tile 个键。

    q, k  [..., L, Dk]
    v     [..., L, Dv]
    """
    raise NotImplementedError


def flash_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    """Return causal attention for float32 q, k and v of shape [H, L, D], where D is 16 or 32 and L may be very large.

    Choose the tile yourself: hundreds on a CPU, thousands on a GPU (`q.is_cuda`). On a GPU, Triton is allowed.

    对形状为 [H, L, D] 的 float32 张量 q、k、v 计算因果注意力。D 为 16 或 32，L 可能非常大。
    分块大小由你决定：CPU 上取几百，GPU 上（`q.is_cuda`）取几千。在 GPU 上也可以使用 Triton。
    """
    raise NotImplementedError
