"""The KV cache / KV 缓存

Write the four functions. Each is scored by itself.
请实现下面四个函数，每个函数单独计分。

P tokens are in the cache, and T are new. H heads each have size E = D / H. Keep the dtype, modify no tensor that you
are given, and keep nothing between calls. You may use any PyTorch function, and your own code from the `gpt` lab.
缓存里有 P 个词元，新来的有 T 个。共 H 个头，每个头的维度是 E = D / H。请保持 dtype 不变，不修改传入的张量，
也不要在两次调用之间保存任何东西。可以使用任何 PyTorch 函数，以及你在 gpt 实验里写的代码。
"""

from collections.abc import Callable

import torch

EPS = 1e-5  # of every layer norm / 所有层归一化都用这个值
Pair = tuple[torch.Tensor, torch.Tensor]  # one block's keys and values, each [B, H, P, E] / 一个块的键和值
Cache = list[Pair]  # one pair for each block / 每个块一对


def cache_mask(past: int, new: int) -> torch.Tensor:
    """A boolean [new, past + new]: True where a new token may attend. It sees itself and all that came before.

    形状为 [new, past + new] 的布尔张量，True 表示允许关注。每个新词元能看到自己和之前的全部词元。
    """
    raise NotImplementedError


def cached_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, pair: Pair | None) -> tuple[torch.Tensor, Pair]:
    """Causal, scaled attention for the new tokens' q, k and v, each [B, H, T, E]. `pair` is None if there is no past.

    Return the output [B, H, T, E], and the keys and values of all P + T tokens, oldest first.

    对新词元的 q、k、v（形状均为 [B, H, T, E]）做带缩放的因果注意力。前面没有词元时 pair 为 None。
    返回输出 [B, H, T, E]，以及全部 P + T 个词元的键和值，按先后顺序排列。
    """
    raise NotImplementedError


def cached_gpt(ids: torch.Tensor, weights: dict, heads: int, cache: Cache | None) -> tuple[torch.Tensor, Cache]:
    """Run GPT-2 on the new tokens `ids` [B, T], which follow those in the cache. The task lists the weights.

    Return their logits [B, T, V], and the cache for all P + T tokens.

    对紧接在缓存之后的新词元 ids [B, T] 运行 GPT-2，权重的结构见实验说明。
    返回它们的 logits [B, T, V]，以及包含全部 P + T 个词元的缓存。
    """
    raise NotImplementedError


def generate(
    model: Callable[[torch.Tensor, Cache | None], tuple[torch.Tensor, Cache]], ids: torch.Tensor, steps: int
) -> torch.Tensor:
    """[B, L] -> [B, L + steps], by greedy decoding. `model(new_ids, cache)` gives (logits, cache). Feed no token twice.

    贪心解码。model(new_ids, cache) 返回 (logits, cache)。任何词元都不要输入两次。
    """
    raise NotImplementedError
