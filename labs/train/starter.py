"""Training / 训练

The model is given. Write the five functions below it.
模型已经给出，请实现它下面的五个函数。

Keep the dtype and modify no argument. The arguments may be on a GPU, so make new tensors with `device=x.device`,
or with `torch.zeros_like` and its relatives. Do not use `torch.optim` or `clip_grad_norm_`.
请保持 dtype 不变，不修改任何传入的张量。参数可能位于 GPU 上，所以新建张量时要写 `device=x.device`，
或者使用 `torch.zeros_like` 一类的函数。不要使用 `torch.optim` 和 `clip_grad_norm_`。
"""

import torch
from torch import Tensor
from torch.nn import functional as F

HEADS = 4


def gpt(weights: dict[str, Tensor], tokens: Tensor) -> Tensor:
    """Given: a Pre-LN GPT without biases, from tokens [B, L] to logits [B, L, V]. The grader has its own copy.

    已给出：不带偏置的 Pre-LN GPT，输入词元 [B, L]，输出 logits [B, L, V]。评测程序自己另有一份。
    """

    def norm(h: Tensor, name: str) -> Tensor:
        return torch.layer_norm(h, h.shape[-1:], weights[name])

    h = F.embedding(tokens, weights["embedding"]) + weights["positions"][: tokens.shape[1]]  # [B, L, D]
    for block in [name.removesuffix(".qkv") for name in weights if name.endswith(".qkv")]:
        qkv = norm(h, f"{block}.norm1") @ weights[f"{block}.qkv"]
        q, k, v = qkv.unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)  # each [B, H, L, D / H]
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        h = h + mixed.transpose(1, 2).flatten(2) @ weights[f"{block}.out"]
        h = h + F.gelu(norm(h, f"{block}.norm2") @ weights[f"{block}.up"]) @ weights[f"{block}.down"]
    return norm(h, "norm") @ weights["head"]  # [B, L, V]


def next_token_loss(logits: Tensor, tokens: Tensor) -> Tensor:
    """Return the mean cross-entropy, a tensor of rank 0. logits [B, L, V] are the model's output for tokens [B, L].

    返回平均交叉熵，是一个零维张量。logits [B, L, V] 是模型读入 tokens [B, L] 后的输出，两者都还没有错位。
    """
    raise NotImplementedError


def adamw_step(
    weight: Tensor,
    grad: Tensor,
    m: Tensor,
    v: Tensor,
    step: int,
    lr: float,
    betas: tuple[float, float],
    eps: float,
    weight_decay: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the new (weight, m, v), as new tensors. `step` counts from 1; m and v are kept without bias correction.

    返回新的 (weight, m, v)，三者都是新张量。step 从 1 数起；传入和返回的 m、v 都未经偏差修正。
    """
    raise NotImplementedError


def learning_rate(step: int, steps: int, warmup: int, peak: float, floor: float) -> float:
    """Rise in a line to `peak` at step `warmup`, fall along a cosine to `floor` at step `steps`, and stay there.

    线性上升，在第 warmup 步达到 peak；再沿余弦下降，在第 steps 步降到 floor，此后不变。step 从 1 数起。
    """
    raise NotImplementedError


def clip_gradients(grads: dict[str, Tensor], max_norm: float) -> dict[str, Tensor]:
    """Return a dict with the same keys, scaled down by one factor if the norm of all the gradients exceeds max_norm.

    返回键相同的字典。若全部梯度合在一起的范数超过 max_norm，就用同一个因子把它们缩小。
    """
    raise NotImplementedError


def train(weights: dict[str, Tensor], batches: Tensor, settings: dict) -> tuple[dict[str, Tensor], list[float]]:
    """Take one step on each batch of batches [steps, B, L]. Return the final weights, and each step's loss.

    对 batches [steps, B, L] 中的每一批各训练一步，返回最终的权重和每一步的损失。

    settings: peak, floor, warmup, max_norm, betas, eps, weight_decay
    Only matrices decay; the norms' gains do not. / 只对矩阵做权重衰减，归一化的增益不衰减。
    """
    raise NotImplementedError
