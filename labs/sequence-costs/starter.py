"""What a sequence costs / 处理序列的代价

Replace each `raise NotImplementedError` with your code. Each function is scored by itself, so start with the first
and try it whenever you like.
把每一处 `raise NotImplementedError` 换成你的代码。每个函数单独计分，不妨先写第一个，随时检查。

The first four need only Python, and every count is a Python int.
前四个函数只用到 Python，所有计数都是 Python 的 int。
"""

import torch


def score_bytes(batch: int, heads: int, length: int, bytes_per_number: int) -> int:
    """Return the bytes in one layer's attention scores, a tensor of shape [batch, heads, length, length].

    返回一层注意力分数占用的字节数。分数张量的形状是 [batch, heads, length, length]。
    """
    raise NotImplementedError


def receptive_field(kernel: int, dilations: list[int]) -> int:
    """Return how many positions one output spans, from the earliest that it depends on to its own, both included.

    There is one convolution for each entry of `dilations`, all with this kernel width. With none, the answer is 1.

    返回一个输出的感受野：从它依赖的最早位置数到它自己的位置，两端都算。
    `dilations` 的每一项对应一层卷积，各层的卷积核宽度都是 kernel。没有卷积层时，答案是 1。
    """
    raise NotImplementedError


def layers_to_cover(length: int, kernel: int) -> int:
    """Return the fewest convolutions of dilation 1 whose receptive field is at least `length`. `kernel` is 2 or more.

    返回至少需要多少层膨胀率为 1 的卷积，感受野才不小于 length。kernel 至少为 2。
    """
    raise NotImplementedError


def layer_flops(length: int, width: int, kernel: int) -> dict[str, int]:
    """Return one layer's FLOPs on one sequence, under exactly these keys. [m, n] @ [n, p] costs 2mnp; the rest is free.

    返回一层处理一条序列的 FLOPs，字典恰好包含下面三个键。[m, n] @ [n, p] 记作 2mnp，其他运算不计。

    "rnn"          at each position / 每个位置:  2 x [1, D] @ [D, D]
    "convolution"  at each position / 每个位置:  kernel x [1, D] @ [D, D]
    "attention"    in all / 总共:                4 x [L, D] @ [D, D],  [L, D] @ [D, L],  [L, L] @ [L, D]
    """
    raise NotImplementedError


def rnn_scan(
    x: torch.Tensor,  # [B, L, D]
    h0: torch.Tensor,  # [B, Dh]
    w_x: torch.Tensor,  # [D, Dh]
    w_h: torch.Tensor,  # [Dh, Dh]
    bias: torch.Tensor,  # [Dh]
) -> torch.Tensor:  # [B, L, Dh]
    """Start from h0, and return the state after each token: h_t = tanh(x_t W_x + h_(t-1) W_h + b).

    Keep the dtype, modify no argument, and do not cut the gradient. nn.RNN is refused.

    从 h0 出发，返回读完每个词元之后的状态：h_t = tanh(x_t W_x + h_(t-1) W_h + b)。
    保持 dtype 不变，不修改任何参数，也不要截断梯度。不能使用 nn.RNN。
    """
    raise NotImplementedError
