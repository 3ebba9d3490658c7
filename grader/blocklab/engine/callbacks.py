"""A check's functions, as the learner's code sees them. They run in the judge, forwards and backwards."""

import builtins
import functools
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from blocklab.engine import wire
from blocklab.engine.channel import Channel
from blocklab.engine.values import Call, Handle, tensors_in, transform


def answer(function: Callable[..., Any], args: Any, kwargs: Any, upstream: Any) -> tuple[Any, ...]:
    """In the judge: the function's value or, given an upstream gradient, the gradient of each tensor argument."""
    try:
        if upstream is None:
            return "value", function(*args, **kwargs)
        inputs = [tensor.requires_grad_(tensor.is_floating_point()) for tensor in tensors_in((args, kwargs))]
        if (output := function(*args, **kwargs)).requires_grad:
            (output * upstream).sum().backward()
        return "value", [tensor.grad for tensor in inputs]
    except Exception as error:
        return "error", type(error).__name__, str(error)[:600]


class Inbox:
    """In the learner's process: what the judge sends. Later calls may come before the answer to a callback."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._calls: deque[Call] = deque()

    def next_call(self) -> Call:
        return self._calls.popleft() if self._calls else Call(*self._receive())

    def ask(self, *question: Any) -> Any:
        self._channel.send(*wire.encode(("callback", *question)))
        while isinstance((message := self._receive())[0], Handle):
            self._calls.append(Call(*message))
        return message

    def _receive(self) -> Any:
        return wire.decode(*self._channel.receive(), functools.partial(_stand_in, self))


def _stand_in(inbox: Inbox, number: int) -> Callable[..., Any]:
    """A function that asks the judge."""

    def ask(args: Any, kwargs: Any, upstream: Tensor | None) -> Any:
        status, *reply = inbox.ask(number, args, kwargs, upstream)
        if status == "error":
            raise getattr(builtins, reply[0], RuntimeError)(reply[1])
        devices = [tensor.device for tensor in tensors_in((args, kwargs)) if not tensor.is_cpu]
        return transform(reply[0], lambda x: x.to(devices[0]) if isinstance(x, Tensor) else x) if devices else reply[0]

    def given(*args: Any, **kwargs: Any) -> Any:
        tensors = tensors_in((args, kwargs))
        if not torch.is_grad_enabled() or not any(tensor.requires_grad for tensor in tensors):
            return ask(args, kwargs, None)

        def ask_with(replacements: Iterable[Tensor], upstream: Tensor | None) -> Any:
            rest = iter(replacements)
            new_args, new_kwargs = transform((args, kwargs), lambda x: next(rest) if isinstance(x, Tensor) else x)
            return ask(new_args, new_kwargs, upstream)

        return _Differentiable.apply(ask_with, *tensors)  # type: ignore[no-untyped-call]

    return given


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, ask: Callable[..., Any], *tensors: Tensor) -> Any:
        ctx.ask = ask
        ctx.save_for_backward(*tensors)
        return ask(tensors, None)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        return None, *ctx.ask(ctx.saved_tensors, upstream[0])
