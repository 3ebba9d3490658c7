"""Work done ahead of a job, so that nobody waits for it."""

import ctypes
import importlib
import re
import select
import sys
from collections.abc import Iterator
from pathlib import Path

import torch

from blocklab.engine import wire
from blocklab.engine.channel import Channel
from blocklab.engine.probe import Probe, compile_statements
from blocklab.engine.values import Call, Handle
from blocklab.report import Device

_IMPORTED_ON_USE = ["torch.fx.experimental.symbolic_shapes", "numpy.random", "dataclasses", "typing"]
_EXERCISE = """
import torch
from torch import nn
from torch.nn import functional as F

class Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        parts = nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(approximate="tanh")
        self.parts = nn.ModuleList([nn.Sequential(*parts) for _ in range(2)])
        self.attention = nn.MultiheadAttention(width, 2, batch_first=True)

    def forward(self, x: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        for part in self.parts:
            x = x + part(x)
        return self.attention(x, x, x, attn_mask=mask)[0], F.scaled_dot_product_attention(*[x[None]] * 3, mask)

def arithmetic(x):
    return {"y": [(x + x * 2 - x.mean(-1, keepdim=True)).double().square().sum().sqrt() / 3, x.exp().tanh()]}

def products(x):
    return (x @ x.transpose(-1, -2)).masked_fill(torch.ones(3, 3, dtype=torch.bool).triu(1), 0).softmax(-1)

def picking(x):
    index = torch.arange(4)
    y = torch.cat([x.sin(), x.cos()], -1).reshape(2, 3, -1)[..., index] ** 2 / x.amax(-1, keepdim=True)
    return torch.where(index > 1, y, 0).sort().values.cumsum(-1).log_softmax(-1)

def modules(x):
    layer = Layer(4)
    layer.load_state_dict(layer.state_dict())
    return layer(x, ~torch.eye(3, dtype=torch.bool))
"""
_BUSY_SECONDS = 0.015  # within which the next job comes if there is a queue, and no core can then be spared
_MADV_COLLAPSE = 25
_HUGE_PAGE = 2 << 20


def warm_up() -> None:
    """No backward pass may run here: autograd's threads do not survive a fork."""
    for name in _IMPORTED_ON_USE:
        importlib.import_module(name)
    torch.testing.assert_close(torch.ones(1), torch.ones(1))  # for the tests at the bottom of learners' files
    repr(torch.ones(2))
    for _ in range(20):  # Python specialises code that has run a few times
        for _ in _exercise(backward=False):
            pass
    _use_huge_pages()


def start_device(device: Device) -> None:
    """Only after the last fork, which CUDA does not survive."""
    if device == "cuda":
        if not torch.cuda.is_available():
            sys.exit("PyTorch finds no CUDA device.")
        torch.cuda.seed()
        x = torch.ones(8, 8, device=device, requires_grad=True)
        (x @ x).exp().sum().backward()  # type: ignore[no-untyped-call]
        torch.cuda.synchronize()


def rehearse(channel: Channel) -> None:
    """In a new learner process: a fork must fault in each page that it uses. Stops as soon as a job arrives."""
    patience = _BUSY_SECONDS
    for _ in _exercise(backward=True):
        if select.select([channel.reader], [], [], patience)[0]:
            return
        patience = 0


def _exercise(backward: bool) -> Iterator[None]:
    """A small job's kind of work, in steps."""
    yield
    probe = Probe({})
    probe.load(compile_statements(_EXERCISE))
    for seed in (None, 1) if backward else (None,):
        for name in ("arithmetic", "products", "picking", "modules"):
            yield
            call = Call(Handle(0), (name,), (torch.ones(2, 3, 4),), {}, seed)
            wire.decode(*wire.encode(probe.perform(Call(*wire.decode(*wire.encode(call))))))


def _use_huge_pages() -> None:
    """A fork copies, and an exit frees, one table entry for each page. A kernel before 6.1 declines, and is slower."""
    madvise = ctypes.CDLL(None).madvise
    madvise.argtypes = [ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int]
    for start, end in re.findall(r"(?m)^(\w+)-(\w+) rw-p \w+ 00:00 ", Path("/proc/self/maps").read_text()):
        for page in range(-(-int(start, 16) // _HUGE_PAGE), int(end, 16) // _HUGE_PAGE):
            madvise(page * _HUGE_PAGE, _HUGE_PAGE, _MADV_COLLAPSE)
