"""Ruling out known mistakes in a module's `forward` without building a module for each, which costs more than the call.

Such a mistake builds the same modules as the solution. So one set is built, and is called with each `forward` in turn.
"""

import ast
import functools
import itertools
from collections.abc import Iterable
from types import CodeType

from torch import nn

from blocklab.engine.replay import Replay, alike
from blocklab.engine.trusted import Trusted
from blocklab.engine.values import Handle, Returned
from blocklab.lab.subject import Step

Forwards = dict[str, CodeType]  # by class


def ruled_out(solution: str, mistakes: Iterable[tuple[str, str]], steps: list[Step]) -> set[str]:
    """The mistakes, given by name and source, that cannot have given these replies. It may miss some."""
    building = list(itertools.takewhile(_builds, steps))
    if not building or len(building) == len(steps) or (step := steps[len(building)]).call.path:
        return set()
    code, (rest, own) = Trusted(solution), _split(solution)
    replay = Replay(code)
    if not all(map(replay.matches, building)):
        return set()
    before, unlike = replay.answer(step), set()
    for name, source in mistakes:
        if _split(source)[0] == rest:
            _install(code, _split(source)[1])
            if not replay.matches(step):
                unlike.add(name)
    _install(code, own)
    # If a call has changed the modules, the calls after it say nothing.
    return unlike if alike(before, replay.answer(step)) else set()


def _builds(step: Step) -> bool:
    """Whether it calls a class of the file, or a method that every module has, such as `load_state_dict`."""
    target, path = step.call.target, step.call.path
    if not target.number:
        made = step.reply.value if isinstance(step.reply, Returned) else None
        return isinstance(made, Handle) and made.kind == f"solution.{path[-1]}"
    return bool(path) and path[-1] != "forward" and hasattr(nn.Module, path[-1])


@functools.lru_cache(1024)
def _split(source: str) -> tuple[object, Forwards]:
    """What two sources must share for their `forward` methods to be interchangeable, and those methods."""
    lines, names, forwards = dict(enumerate(source.split("\n"), 1)), vars(Trusted(source).module), {}
    for owner in (node for node in ast.parse(source).body if isinstance(node, ast.ClassDef)):
        for method in owner.body:
            if isinstance(method, ast.FunctionDef) and method.name == "forward" and not method.decorator_list:
                forwards[owner.name] = names[owner.name].forward.__code__
                for number in range(max(method.body[0].lineno, method.lineno + 1), (method.end_lineno or 0) + 1):
                    del lines[number]
    return (list(lines.values()), [code.co_freevars for code in forwards.values()]), forwards


def _install(code: Trusted, forwards: Forwards) -> None:
    for owner, forward in forwards.items():
        getattr(code.module, owner).forward.__code__ = forward
