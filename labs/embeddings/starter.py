"""Embeddings and positions / 嵌入与位置

Write the four functions. Each is scored by itself.
请实现下面四个函数，每个函数单独计分。

Positions count from 0. `...` is any number of leading axes, or none. Keep the dtype, modify no argument, and do not
cut the gradient.
位置从 0 开始计数。`...` 表示任意多个前导轴，也可以没有。请保持 dtype 不变，不修改任何参数，也不要截断梯度。
"""

import torch


def embed(ids: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
    """Return each id's row of the table, unscaled. nn.Embedding and F.embedding are refused.

    返回每个编号在表中对应的行，不做缩放。不能使用 nn.Embedding 和 F.embedding。

    ids [...] (int64), table [V, D] -> [..., D]
    """
    raise NotImplementedError


def sinusoids(length: int, width: int, base: float) -> torch.Tensor:
    """Return the float32 table of sinusoidal positions. `width` is even.

    In row p, pair i has the angle p * base ** (-2i / width): its sine in column 2i, and its cosine in column 2i + 1.

    返回 float32 的正弦位置编码表。width 是偶数。
    第 p 行中，第 i 对的角度是 p * base ** (-2i / width)：正弦放在第 2i 列，余弦放在第 2i + 1 列。

    -> [length, width]
    """
    raise NotImplementedError


def add_positions(x: torch.Tensor, table: torch.Tensor, start: int) -> torch.Tensor:
    """Add row start + t of the table to token t of every sequence. Raise ValueError if the table has too few rows.

    把表的第 start + t 行加到每条序列的第 t 个词元上。表的行数不够时，抛出 ValueError。

    x [..., L, D], table [P, D] -> [..., L, D]
    """
    raise NotImplementedError


def rope(x: torch.Tensor, start: int, base: float) -> torch.Tensor:
    """Turn features (2i, 2i + 1) of token t anticlockwise by the angle (start + t) * base ** (-2i / D). D is even.

    把第 t 个词元的特征 (2i, 2i + 1) 逆时针旋转 (start + t) * base ** (-2i / D) 弧度。D 是偶数。

    x [..., L, D] -> [..., L, D]
    """
    raise NotImplementedError
