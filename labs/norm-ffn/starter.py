"""Normalisation and the FFN / 归一化与前馈网络

Write the five functions. Each is scored by itself.
请实现下面五个函数，每个函数单独计分。

Numbers are float32, in and out, and x may have any rank. Modify no argument, and do not cut the gradient.
输入和输出的数值都是 float32，x 的维数不限。不要修改任何参数，也不要截断梯度。
"""

import torch


def layer_norm(x: torch.Tensor, gain: torch.Tensor, bias: torch.Tensor, eps: float) -> torch.Tensor:
    """Layer normalisation along the last axis. The variance divides by D, and eps goes under the root.

    It must hold for rows that lie far from zero.

    沿最后一个轴做层归一化。方差的分母是 D，eps 加在根号里面。整行远离零点时，结果也必须正确。

    x [..., D], gain [D], bias [D] -> [..., D]

    Refused / 不可使用: layer_norm, nn.LayerNorm
    """
    raise NotImplementedError


def rms_norm(x: torch.Tensor, gain: torch.Tensor, eps: float) -> torch.Tensor:
    """RMSNorm along the last axis. No mean is subtracted, and eps goes under the root.

    沿最后一个轴做 RMSNorm。不减均值，eps 加在根号里面。

    x [..., D], gain [D] -> [..., D]

    Refused / 不可使用: rms_norm, nn.RMSNorm
    """
    raise NotImplementedError


def gelu(x: torch.Tensor) -> torch.Tensor:
    """GELU of each element, in GPT-2's tanh form and not the erf form. The task gives the formula.

    逐元素计算 GELU，采用 GPT-2 的 tanh 形式，而不是 erf 形式。公式见实验说明。

    Refused / 不可使用: gelu, nn.GELU
    """
    raise NotImplementedError


def feed_forward(
    x: torch.Tensor, w1: torch.Tensor, b1: torch.Tensor, w2: torch.Tensor, b2: torch.Tensor
) -> torch.Tensor:
    """Two linear layers, each with its bias, and the tanh GELU between them. Weights apply as x @ w.

    两个带偏置的线性层，中间是 tanh 形式的 GELU。权重按 x @ w 的方式使用。

    x [..., D], w1 [D, F], b1 [F], w2 [F, D], b2 [D] -> [..., D]
    """
    raise NotImplementedError


def swiglu(x: torch.Tensor, w_gate: torch.Tensor, w_up: torch.Tensor, w_down: torch.Tensor) -> torch.Tensor:
    """The gated FFN: SiLU of the gate projection, times the up projection, projected down. There are no biases.

    门控前馈网络：gate 投影经过 SiLU，与 up 投影逐元素相乘，再做 down 投影。没有偏置。

    x [..., D], w_gate [D, F], w_up [D, F], w_down [F, D] -> [..., D]
    """
    raise NotImplementedError
