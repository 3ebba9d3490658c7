"""The residual stream / 残差流

Write the four functions. Each is scored by itself.
请实现下面四个函数，每个函数单独计分。

Tensors are floating point, of any rank and size. Keep the dtype, modify no argument, and do not cut the gradient.
张量均为浮点类型，维数和大小不限。请保持 dtype 不变，不修改任何参数，也不要截断梯度。
"""

from collections.abc import Callable, Sequence

import torch

# Reads a state, and returns an update of the same shape. / 分支：读入状态，返回形状相同的更新量。
Branch = Callable[[torch.Tensor], torch.Tensor]


def residual_update(hidden_states: torch.Tensor, branch_update: torch.Tensor) -> torch.Tensor:
    """Return the sum of the two as a new tensor. Raise ValueError if their shapes differ, even if they broadcast.

    返回两者之和，结果是一个新张量。形状不同时抛出 ValueError，即使可以广播也不例外。
    """
    raise NotImplementedError


def trace_block(x: torch.Tensor, attention_branch: Branch, mlp_branch: Branch) -> dict[str, torch.Tensor]:
    """Run one block, and return exactly the five keys below. Raise ValueError if a branch changes the shape.

    运行一个块，返回的字典恰好包含下面五个键。分支改变了形状时，抛出 ValueError。

    input             the state that enters the block          进入块的状态
    attention_update  what attention makes of `input`          注意力分支读入 input 后给出的更新量
    after_attention   the state after that update              写回该更新量之后的状态
    mlp_update        what the MLP makes of `after_attention`  前馈分支读入 after_attention 后给出的更新量
    output            the state after both updates             两次写回之后的状态
    """
    raise NotImplementedError


def root_mean_square(tensor: torch.Tensor) -> float:
    """Return the root mean square of all the elements, as a Python float.

    返回全部元素的均方根，类型为 Python 的 float。
    """
    raise NotImplementedError


def run_stack(x: torch.Tensor, blocks: Sequence[tuple[Branch, Branch]]) -> list[torch.Tensor]:
    """Run (attention_branch, mlp_branch) pairs in order. Return len(blocks) + 1 states: x, then each block's output.

    Raise ValueError if a branch changes the shape.

    依次运行各个 (attention_branch, mlp_branch)，返回 len(blocks) + 1 个状态：先是 x，再是每个块的输出。
    分支改变了形状时，抛出 ValueError。
    """
    raise NotImplementedError
