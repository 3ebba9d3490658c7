import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from blocklab.lab import check, pick, randn, require, same, size


def draw(shapes):
    """Gains near 1, small biases, and matrices that keep the scale, in float32 and in float64. One draw serves all."""
    counts = [math.prod(shape) for shape in shapes.values()]
    scales = [shape[1] ** -0.5 if len(shape) == 2 else 0.25 for shape in shapes.values()]
    means = ["norm" in name and name.endswith("weight") for name in shapes]
    scale, mean = torch.from_numpy(np.array([scales, means], np.float32).repeat(counts, 1))
    flat = randn((sum(counts),)) * scale + mean

    def named(whole):
        parts = zip(shapes.items(), whole.split(counts), strict=True)
        return {name: part.view(shape) if len(shape) == 2 else part for (name, shape), part in parts}

    return named(flat), named(flat.double())


def block_shapes(d, d_ff):
    matrices = {"attention.in_proj_": (3 * d, d), "attention.out_proj.": (d, d)}
    layers = {"norm1.": (d,), **matrices, "norm2.": (d,), "ffn.0.": (d_ff, d), "ffn.2.": (d, d_ff)}
    return {f"{n}{kind}": s for n, shape in layers.items() for kind, s in [("weight", shape), ("bias", shape[:1])]}


def mask_of(*shape):
    """Not causal, and with something hidden; every query still sees a key."""
    mask = (randn(shape) > 0) | torch.eye(shape[-1], dtype=torch.bool)
    mask[..., 0, -1], mask[..., 1, 0], mask[..., 1, -1] = False, False, True
    return mask


def causal(length):
    return torch.ones(length, length, dtype=torch.bool).tril()


class Model:
    """The arguments and weights of a Block, or of a Stack if `layers` is given."""

    def __init__(self, pre_norm, eps, heads=2, d_ff=None, layers=None):
        self.pre_norm, self.eps, self.heads, self.layers = pre_norm, eps, heads, layers
        self.d = heads * size("head", 5, 7)
        self.d_ff = d_ff or size("F", 22, 27)
        self.prefixes = [""] if layers is None else [f"blocks.{index}." for index in range(layers)]
        shapes = {p + name: shape for p in self.prefixes for name, shape in block_shapes(self.d, self.d_ff).items()}
        if layers is not None and pre_norm:
            shapes |= {"final_norm.weight": (self.d,), "final_norm.bias": (self.d,)}
        self.weights, self.wide = draw(shapes)

    def build(self, file):
        arguments = self.d, self.heads, self.d_ff, self.pre_norm, self.eps
        module = file.Block(*arguments) if self.layers is None else file.Stack(self.layers, *arguments)
        extra, absent = module.load_state_dict(self.weights, False)
        require(
            not absent,
            f"The module has no parameter named {', '.join(absent[:4])}. The task lists the names.",
            f"模块里没有名为 {', '.join(absent[:4])} 的参数。实验说明列出了全部参数名。",
        )
        require(
            not extra,
            f"The module has parameters that the task does not list: {', '.join(extra[:4])}.",
            f"模块里有实验说明没有列出的参数：{', '.join(extra[:4])}。",
        )
        return module

    def state(self, batch, length):
        """Each token has a scale and a mean of its own, so that normalising it makes a difference."""
        return (randn((batch, length, self.d)) + randn((batch, length, 1)) / 2) * randn((batch, length, 1)).tanh().exp()

    def agree(self, module, x, *mask):
        same(module(x, *mask), self.expected(x.double(), *mask).to(x.dtype))

    def expected(self, h, mask=None):
        def part(name):
            return self.wide[f"{name}weight"], self.wide[f"{name}bias"]

        def norm(t, name):
            return F.layer_norm(t, [self.d], *part(name), self.eps)

        def attention(t, p):
            q, k, v = F.linear(t, *part(f"{p}attention.in_proj_")).unflatten(2, (3, self.heads, -1)).permute(ORDER)
            mixed = F.scaled_dot_product_attention(q, k, v, None if mask is None else mask.unsqueeze(-3))
            return F.linear(mixed.transpose(1, 2).flatten(2), *part(f"{p}attention.out_proj."))

        def ffn(t, p):
            return F.linear(F.gelu(F.linear(t, *part(f"{p}ffn.0.")), approximate="tanh"), *part(f"{p}ffn.2."))

        for p in self.prefixes:
            for branch, name in [(attention, f"{p}norm1."), (ffn, f"{p}norm2.")]:
                h = h + branch(norm(h, name), p) if self.pre_norm else norm(h + branch(h, p), name)
        return norm(h, "final_norm.") if "final_norm.weight" in self.weights else h


ORDER = (2, 0, 3, 1, 4)  # [B, L, 3, H, Dh] -> [3, B, H, L, Dh]
IN_PYTORCH = {"attention": "self_attn", "ffn.0": "linear1", "ffn.2": "linear2"}


def block_values(learner, pre_norm):
    eps, heads, d_ff, scale = pick((0.3, 3, None, 1), (1e-8, 1, 1, 1e-3))
    model = Model(pre_norm, eps, heads, d_ff)
    block, batch, length = model.build(learner), size("B", 2, 4), size("L", 5, 9)
    model.agree(block, model.state(batch, length) * scale, mask_of(batch, length, length))
    model.agree(block, model.state(*pick((1, 1), (2, 40))) * 5)
    model.agree(block, model.state(1, length), causal(length))


def gradients(learner, reference, model):
    length = size("L", 3, 5)
    x, mask = model.state(2, length), mask_of(length, length)
    same(model.build(learner).gradients(x, mask), model.build(reference).gradients(x, mask), rtol=3e-4, name="")


def stack_values(learner, model):
    stack, batch, length = model.build(learner), size("B", 2, 4), size("L", 5, 9)
    model.agree(stack, model.state(batch, length), mask_of(batch, length, length))
    model.agree(stack, model.state(1, batch))


@check(points=4, trials=2)
def pre_norm_values(learner):
    """A Pre-LN Block is right for any sizes and eps, with a mask and without.
    zh: 在任意大小和 eps 下，无论有无掩码，Pre-LN 的 Block 都正确。"""
    block_values(learner, True)


@check(points=4, trials=2)
def post_norm_values(learner):
    """A Post-LN Block is right for any sizes and eps, with a mask and without.
    zh: 在任意大小和 eps 下，无论有无掩码，Post-LN 的 Block 都正确。"""
    block_values(learner, False)


@check(points=1, trials=1)
def matches_pytorch(learner):
    """After .double(), a Pre-LN Block matches PyTorch's own layer in float64.
    zh: 调用 .double() 之后，Pre-LN 的 Block 在 float64 下与 PyTorch 自带的层一致。"""
    model = Model(True, 1e-3)
    block = model.build(learner).double()
    gelu = nn.GELU(approximate="tanh")
    layer = nn.TransformerEncoderLayer(model.d, model.heads, model.d_ff, 0.0, gelu, model.eps, True, True).double()
    for ours, theirs in [*IN_PYTORCH.items(), ("norm1", "norm1"), ("norm2", "norm2")]:
        for name, parameter in getattr(layer, theirs).named_parameters():
            parameter.data = model.wide[f"{ours}.{name}"]
    x, mask = model.state(3, 4).double(), causal(4)
    same(block(x, mask), layer(x, ~mask).detach(), rtol=1e-9)


@check(points=2, trials=1)
def pre_norm_gradients(learner, reference):
    """In a Pre-LN Block, the input and every parameter get the right gradient.
    zh: 在 Pre-LN 的 Block 中，输入和每个参数都得到正确的梯度。"""
    gradients(learner, reference, Model(True, 0.05))


@check(points=2, trials=1)
def post_norm_gradients(learner, reference):
    """In a Post-LN Block, the input and every parameter get the right gradient.
    zh: 在 Post-LN 的 Block 中，输入和每个参数都得到正确的梯度。"""
    gradients(learner, reference, Model(False, 0.05))


@check(points=1, trials=1)
def empty_stack(learner):
    """A Stack of no blocks is the final norm for Pre-LN, and the identity for Post-LN.
    zh: 没有块的 Stack，在 Pre-LN 下只剩末尾的归一化，在 Post-LN 下是恒等函数。"""
    for pre_norm in (True, False):
        model = Model(pre_norm, 0.2, layers=0)
        model.agree(model.build(learner), model.state(2, 3))


@check(points=3, trials=1)
def pre_norm_stack(learner):
    """A Pre-LN Stack runs its blocks in order, and then the final norm.
    zh: Pre-LN 的 Stack 依次运行各个块，最后做一次归一化。"""
    stack_values(learner, Model(True, 0.3, layers=3))


@check(points=2, trials=1)
def post_norm_stack(learner):
    """A Post-LN Stack runs its blocks in order, and nothing after them.
    zh: Post-LN 的 Stack 依次运行各个块，之后不再做任何处理。"""
    stack_values(learner, Model(False, 0.3, heads=3, layers=2))


@check(points=1, trials=1)
def stack_gradients(learner, reference):
    """Gradients pass through a Stack, to its input and to every block.
    zh: 梯度能穿过 Stack，到达输入和每一个块。"""
    gradients(learner, reference, Model(True, 0.05, layers=2))
