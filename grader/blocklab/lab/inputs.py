"""Fresh inputs. A trial's draws depend only on the submission's seed, the check and the trial's number."""

import functools
import random
from contextvars import ContextVar
from typing import TypeVar

import torch

T = TypeVar("T")


class Draws:
    def __init__(self, seed: int, check: str, trial: int) -> None:
        self.key = f"{seed}/{check}"
        self.trial = trial
        self.random = random.Random(f"{self.key}/{trial}")  # a string seed is hashed with SHA-512
        self.generator = torch.Generator().manual_seed(self.random.getrandbits(63))
        self.gradient_seed = self.random.getrandbits(63)
        self.sizes: dict[str, int] = {}
        self.picks = 0


current: ContextVar[Draws] = ContextVar("draws")


def size(name: str, low: int = 2, high: int = 9) -> int:
    """This trial's size for an axis. It is drawn at first use, and differs from the others if the range allows."""
    draws = current.get()
    if name not in draws.sizes:
        sizes, taken = range(low, high + 1), set(draws.sizes.values())
        draws.sizes[name] = draws.random.choice([n for n in sizes if n not in taken] or sizes)
    return draws.sizes[name]


def randn(shape: str | tuple[int, ...], dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """Standard normal values. A shape such as `"B T 1"` names its axes or gives their sizes; `""` is a scalar."""
    if isinstance(shape, str):
        shape = tuple(int(axis) if axis.isdigit() else size(axis) for axis in shape.split())
    return torch.randn(shape, generator=current.get().generator, dtype=dtype)


def pick(*options: T) -> T:
    """One of the options. Over as many trials as there are options, each comes up once, in a random order."""
    draws = current.get()
    draws.picks += 1
    lap, place = divmod(draws.trial, len(options))
    return options[_order(f"{draws.key}/pick {draws.picks}/{lap}", len(options))[place]]


@functools.lru_cache(256)
def _order(key: str, count: int) -> list[int]:
    return random.Random(key).sample(range(count), count)
