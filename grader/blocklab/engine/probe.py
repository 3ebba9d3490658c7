"""Loads a Python file, makes calls into it, and reports what they did: values, never verdicts.

The same code runs beside a learner's file, the solution and each known mistake, so all are observed alike.
"""

import __future__

import ast
import contextlib
import difflib
import functools
import operator
import sys
import traceback
from types import CodeType, ModuleType
from typing import Any

import torch
from torch import Tensor

from blocklab.engine.refusal import Refusing
from blocklab.engine.values import (
    Call,
    Handle,
    Missing,
    Raised,
    Reply,
    Returned,
    identical,
    labelled,
    labelled_tensors,
    transform,
)
from blocklab.engine.wire import DTYPES

FILENAME = "solution.py"
Copies = list[tuple[Tensor, Tensor]]  # each tensor as it was sent, and as the code was given it


def describe(error: BaseException) -> Raised:
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == FILENAME]
    types = [kind.__name__ for kind in type(error).__mro__]
    if isinstance(error, SyntaxError) and error.filename == FILENAME:
        return Raised(types, error.msg, error.lineno)
    return Raised(types, str(error)[:600], lines[-1] if lines else None)


def compile_statements(source: str) -> list[CodeType]:
    flags, statements = 0, []
    for node in ast.parse(source, FILENAME).body:
        statements.append(compile(ast.Module([node], []), FILENAME, "exec", flags, dont_inherit=True))
        flags |= statements[-1].co_flags & __future__.annotations.compiler_flag
    return statements


class Probe:
    def __init__(self, refused: dict[str, list[str]], device: str = "cpu") -> None:
        self.device = device
        self.refused = refused
        self.module = ModuleType("solution")
        self.module.__file__ = FILENAME
        self.objects: list[Any] = [self.module]

    def load(self, statements: list[CodeType]) -> Raised | None:
        """Run a file, and return the first exception in it.

        A statement that raises does not stop the ones after it: a stray experiment costs nobody their functions.
        """
        sys.modules["solution"] = self.module  # dataclasses look their module up
        first = None
        for statement in statements:
            try:
                exec(statement, vars(self.module))
            except BaseException as error:
                first = first or describe(error)
        return first

    def perform(self, call: Call) -> Reply:
        try:
            owner = function = self.objects[call.target.number]
            for name in call.path:
                if not hasattr(owner := function, name):
                    return Missing(name, next(iter(difflib.get_close_matches(name, dir(owner), 1, 0.75)), None))
                function = getattr(owner, name)
            if call.args is None:
                return Returned(transform(function, self._export), [])
            copies: Copies = []
            taking = functools.partial(self._import, copies if call.echo else None)
            args, kwargs = transform(call.args, taking), transform(call.kwargs, taking)
            refused = self.refused.get(call.path[0] if call.target.number == 0 else call.target.kind.rpartition(".")[2])
            with Refusing(refused) if refused else contextlib.nullcontext():
                if call.gradient_seed is None:
                    value = function(*args, **kwargs)
                else:
                    value = _gradients(function, owner, args, kwargs, call.gradient_seed)
            changed = [None if identical(sent, copy) else self._give(copy) for sent, copy in copies]
            return Returned(transform(value, self._export), changed)
        except BaseException as error:
            return describe(error)

    def _import(self, copies: Copies | None, leaf: Any) -> Any:
        if not isinstance(leaf, Tensor):
            return self.objects[leaf.number] if isinstance(leaf, Handle) else leaf
        if copies is None:
            return self._take(leaf, False)
        copies.append((leaf, taken := self._take(leaf, True)))
        return taken

    def _take(self, tensor: Tensor, copy: bool) -> Tensor:
        if self.device != "cpu":
            return tensor.to(self.device)
        return tensor.clone() if copy else tensor

    def _give(self, tensor: Tensor) -> Tensor:
        return tensor

    def _export(self, leaf: Any) -> Any:
        if isinstance(leaf, Tensor) and leaf.layout == torch.strided and leaf.dtype in DTYPES:
            return self._give(leaf.detach() if leaf.requires_grad else leaf)
        if leaf is None or isinstance(leaf, bool):
            return leaf
        for plain in (float, str, int):
            if isinstance(leaf, plain) and not (isinstance(leaf, int) and leaf.bit_length() > 63):
                return plain(leaf)
        self.objects.append(leaf)
        kind = type(leaf)
        package = kind.__module__.partition(".")[0]
        return Handle(len(self.objects) - 1, f"{package}.{kind.__name__}".removeprefix("builtins."))


def _gradients(function: Any, owner: Any, args: Any, kwargs: Any, seed: int) -> dict[str, Any]:
    """The output, and the gradient of each floating-point argument and parameter under a random upstream gradient."""
    inputs = {label: t.requires_grad_() for label, t in labelled_tensors(args, kwargs) if t.is_floating_point()}
    for module in (owner, function):
        if isinstance(module, torch.nn.Module):
            inputs |= dict(module.named_parameters())
    generator = torch.Generator().manual_seed(seed)
    with torch.enable_grad():
        output = function(*args, **kwargs)
        terms = []
        for _, leaf in sorted(labelled(output, ""), key=operator.itemgetter(0)):  # a dict's order is no part of it
            if isinstance(leaf, Tensor) and leaf.is_floating_point():
                upstream = torch.randn(leaf.shape, generator=generator, dtype=torch.float32, device="cpu")
                terms.append((leaf * upstream.to(leaf.device)).sum())
        loss = functools.reduce(operator.add, terms, torch.zeros(()))
    for tensor in inputs.values():
        tensor.grad = None
    if loss.requires_grad:
        loss.backward()  # type: ignore[no-untyped-call]
    gradients = {f"{label}.grad": torch.zeros_like(t) if t.grad is None else t.grad for label, t in inputs.items()}
    return {"output": output, **gradients}
