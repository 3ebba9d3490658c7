"""A Python lab's own code, the solution or a known mistake, run in the judge."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from blocklab.engine.probe import Copies, Probe, compile_statements
from blocklab.engine.values import Call, Reply, tensors_in, transform

_compiled = functools.lru_cache(1024)(compile_statements)


class Trusted(Probe):
    """Tensors are copied on the way in and out, as they would be between two processes."""

    def __init__(self, source: str) -> None:
        super().__init__({})
        if raised := self.load(_compiled(source)):
            raise RuntimeError(f"the lab's own code raised {raised.types[0]} on line {raised.line}: {raised.message}")

    def _import(self, copies: Copies | None, leaf: Any) -> Any:
        return self._borrow(leaf) if callable(leaf) else super()._import(copies, leaf)

    def _borrow(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def given(*args: Any, **kwargs: Any) -> Any:
            args, kwargs = transform((args, kwargs), lambda x: self._give(x) if isinstance(x, Tensor) else x)
            return transform(function(*args, **kwargs), functools.partial(self._import, None))

        return given

    def _take(self, tensor: Tensor, copy: bool) -> Tensor:
        return tensor.clone()

    def _give(self, tensor: Tensor) -> Tensor:
        return tensor.clone()  # the next call may change a parameter that is returned now


class Widened(Trusted):
    """Computes in float64, and rounds once at the end."""

    def perform(self, call: Call) -> Reply:
        dtypes = (tensor.dtype for tensor in tensors_in((call.args, call.kwargs)))
        self._narrow = next((dtype for dtype in dtypes if dtype.is_floating_point), torch.float32)
        torch.set_default_dtype(torch.float64)
        try:
            return super().perform(call)
        finally:
            torch.set_default_dtype(torch.float32)

    def _take(self, tensor: Tensor, copy: bool) -> Tensor:
        return tensor.double() if tensor.dtype == self._narrow != torch.float64 else tensor.clone()

    def _give(self, tensor: Tensor) -> Tensor:
        return tensor.to(dtype=self._narrow) if tensor.dtype == torch.float64 != self._narrow else tensor.clone()
