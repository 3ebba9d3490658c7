"""A whole GPT / 完整的 GPT

Write the seven functions. Each is scored by itself. When they pass, `python run_gpt2.py` in the kit runs them on the
real GPT-2.
请实现下面七个函数，每个函数单独计分。通过检查后，在实验包中运行 `python run_gpt2.py`，让它们驱动真正的 GPT-2。

Keep the dtype, modify no argument, and let gradients through the first four. You may use F.layer_norm, F.gelu,
F.scaled_dot_product_attention and torch.softmax, or your own from earlier labs.
请保持 dtype 不变，不修改任何传入的张量；前四个函数不要截断梯度。可以使用 F.layer_norm、F.gelu、
F.scaled_dot_product_attention 和 torch.softmax，也可以用你在前面的实验里写的版本。
"""

from collections.abc import Callable

import torch

EPS = 1e-5  # of every layer norm / 所有层归一化都用这个值


def embed(ids: torch.Tensor, token_table: torch.Tensor, position_table: torch.Tensor) -> torch.Tensor:
    """[B, L], [V, D], [C, D] -> [B, L, D]. Each token's vector plus its position's, counting from 0. L <= C.

    每个词元的向量加上它所在位置的向量，位置从 0 数起。L <= C。
    """
    raise NotImplementedError


def block(h: torch.Tensor, weights: dict[str, torch.Tensor], heads: int) -> torch.Tensor:
    """[B, L, D] -> [B, L, D]. One Pre-LN block, with causal attention and the tanh GELU. A matrix applies as x @ w.

    一个 Pre-LN 块，使用因果注意力和 tanh 形式的 GELU。矩阵的用法是 x @ w。

    ln_1.weight         [D]        ln_1.bias         [D]
    attn.c_attn.weight  [D, 3D]    attn.c_attn.bias  [3D]    Q | K | V
    attn.c_proj.weight  [D, D]     attn.c_proj.bias  [D]
    ln_2.weight         [D]        ln_2.bias         [D]
    mlp.c_fc.weight     [D, F]     mlp.c_fc.bias     [F]
    mlp.c_proj.weight   [F, D]     mlp.c_proj.bias   [D]
    """
    raise NotImplementedError


def unembed(h: torch.Tensor, gain: torch.Tensor, bias: torch.Tensor, token_table: torch.Tensor) -> torch.Tensor:
    """[..., D] -> logits [..., V]. The final layer norm, and then the tied head.

    先做末尾的层归一化，再过与词元表绑定的输出头。
    """
    raise NotImplementedError


def gpt(ids: torch.Tensor, weights: dict, heads: int) -> torch.Tensor:
    """[B, L] -> logits [B, L, V]. The whole model. / 整个模型。

    wte.weight   [V, D]    the token table / 词元表
    wpe.weight   [C, D]    the position table / 位置表
    h                      a list of each block's weights, perhaps empty / 各个块的权重组成的列表，可能为空
    ln_f.weight  [D]       ln_f.bias  [D]
    """
    raise NotImplementedError


def next_token_probabilities(
    logits: torch.Tensor, temperature: float, top_k: int | None, top_p: float | None
) -> torch.Tensor:
    """[..., V] -> [..., V]. The temperature, then top-k, then top-p, renormalising after each. None skips a filter.

    依次应用温度、top-k 和 top-p，每步之后重新归一化。取 None 表示跳过该步。
    """
    raise NotImplementedError


def sample(probabilities: torch.Tensor, u: torch.Tensor) -> torch.Tensor:
    """[..., V], [...] -> int64 [...]. The first token whose running total exceeds u, where 0 <= u < 1.

    If rounding leaves no such token, the last one whose probability is not 0.

    返回第一个累计概率大于 u 的词元，其中 0 <= u < 1。若因舍入而不存在，则返回最后一个概率不为 0 的词元。
    """
    raise NotImplementedError


def generate(
    model: Callable[[torch.Tensor], torch.Tensor],
    ids: torch.Tensor,
    steps: int,
    context: int,
    choose: Callable[[torch.Tensor], torch.Tensor],
) -> torch.Tensor:
    """[B, L] -> [B, L + steps]. The prompt, followed by `steps` new tokens. / 提示之后接上 steps 个新词元。

    model   [B, T] -> logits [B, T, V], T <= context    give it the latest tokens / 把最近的词元交给它
    choose  logits [B, V] -> ids [B]
    """
    raise NotImplementedError
