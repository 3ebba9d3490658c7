"""The `learner` and `reference` that a check is given."""

import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch

from blocklab.engine.values import (
    Backend,
    Call,
    Failure,
    Handle,
    Missing,
    Raised,
    Reply,
    Returned,
    identical,
    labelled_tensors,
    leaves,
    tensors_in,
    transform,
)
from blocklab.lab.explain import explain_exception, explain_missing
from blocklab.lab.inputs import current
from blocklab.text import lines, say

_LARGE = 1 << 20  # elements. Copying more would show in a timed call.


@dataclass
class Step:
    call: Call
    reply: Reply | None = None  # None if the call never came back
    meant_to_raise: bool = False

    @cached_property
    def takes_objects(self) -> bool:
        return any(isinstance(leaf, Handle) for leaf in leaves((self.call.args, self.call.kwargs)))

    @cached_property
    def makes_objects(self) -> bool:
        return any(isinstance(leaf, Handle) for leaf in leaves(self.reply))


@dataclass
class Transcript:
    """The calls made to one file during one trial."""

    backend: Backend
    trusted: bool = False  # the solution's calls are not replayed, and `verify` shows that it changes no argument
    steps: list[Step] = field(default_factory=list)


class Subject:
    """Stands for a file, or for something in it.

    `learner.f(x)` calls `f`, and fails the check if `f` raises or changes a tensor that it was given. Tensors, numbers,
    strings, lists, tuples and dicts are copied across. A function passed in is called back, with gradients. Any other
    result, such as an `nn.Module`, comes back as a Subject: `block = learner.Block(8)`, then `block(x)`.
    """

    def __init__(self, transcript: Transcript, target: Handle, path: tuple[str, ...] = ()) -> None:
        self._transcript = transcript
        self._target = target
        self._path = path

    def __getattr__(self, name: str) -> "Subject":
        if name.startswith("_"):
            raise AttributeError(name)
        return Subject(self._transcript, self._target, (*self._path, name))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._value(self._perform(args, kwargs))

    def read(self) -> Any:
        """The attribute itself, such as `block.norm.weight.read()`."""
        return self._value(self._perform(None, {}))

    def gradients(self, *args: Any, **kwargs: Any) -> Any:
        """A dict of the `output`, and of the gradient of each tensor argument and of each parameter of a module."""
        return self._value(self._perform(args, kwargs, gradient_seed=current.get().gradient_seed))

    def timed(self, *args: Any, **kwargs: Any) -> tuple[Any, float]:
        """The result, and the seconds by the judge's clock from sending the arguments to having it back."""
        began = time.perf_counter()
        step = self._perform(args, kwargs, echo=False)
        seconds = time.perf_counter() - began
        return self._wrap(_returned(step).value), seconds

    def in_place(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """A dict of what was returned, as `return`, and of each tensor argument afterwards, by keyword or `args[0]`."""
        step = self._perform(args, kwargs, echo=True)
        returned = _returned(step)
        pairs = zip(labelled_tensors(step.call.args, step.call.kwargs), returned.arguments, strict=True)
        arguments = {label: sent.clone() if after is None else after for (label, sent), after in pairs}
        return {"return": self._wrap(returned.value), **arguments}

    def raises(self, error: type[BaseException], /, *args: Any, **kwargs: Any) -> None:
        """Fail unless the call raises `error`, or a subclass of it."""
        step = self._perform(args, kwargs)
        step.meant_to_raise = True
        if isinstance(step.reply, Raised):
            if error.__name__ not in step.reply.types:
                failure = explain_exception(step.reply)
                failure.text = lines(say("should-raise", error=error.__name__), failure.text)
                raise failure
        else:
            _returned(step)
            raise Failure(lines(say("should-raise", error=error.__name__), say("did-not-raise")))

    def _perform(self, args: Any, kwargs: Any, gradient_seed: int | None = None, echo: bool | None = None) -> Step:
        trusted = self._transcript.trusted
        args, kwargs = transform((args, kwargs), _as_sent if trusted else _as_kept)
        echo = not trusted if echo is None else echo
        step = Step(Call(self._target, self._path, args, kwargs, gradient_seed, echo))
        self._transcript.steps.append(step)
        step.reply = self._transcript.backend.perform(step.call)
        return step

    def _value(self, step: Step) -> Any:
        returned = _returned(step)
        arguments = step.call.args, step.call.kwargs
        if step.call.echo:
            for index, (before, after) in enumerate(zip(tensors_in(arguments), returned.arguments, strict=True)):
                if after is not None and not identical(before, after):
                    raise Failure(say("argument-changed", argument=labelled_tensors(*arguments)[index][0]))
        return self._wrap(returned.value)

    def _wrap(self, value: Any) -> Any:
        return transform(value, lambda leaf: Subject(self._transcript, leaf) if isinstance(leaf, Handle) else leaf)


def handle_of(subject: Subject) -> Handle:
    return subject._target


def _as_sent(leaf: Any) -> Any:
    if isinstance(leaf, torch.Tensor):
        return leaf.detach() if leaf.requires_grad else leaf
    return leaf._target if isinstance(leaf, Subject) else leaf


def _as_kept(leaf: Any) -> Any:
    """A copy, so that the call can be made again to a known mistake after the check has changed its own tensor."""
    leaf = _as_sent(leaf)
    return leaf.clone() if isinstance(leaf, torch.Tensor) and leaf.numel() < _LARGE else leaf


def _returned(step: Step) -> Returned:
    if isinstance(step.reply, Raised):
        raise explain_exception(step.reply)
    if isinstance(step.reply, Missing):
        raise explain_missing(step.reply)
    assert step.reply
    return step.reply
