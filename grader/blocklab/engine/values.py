"""The values that a check and the code under test exchange, and the shape of one call between them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from torch import Tensor

from blocklab.text import Text, lines

if TYPE_CHECKING:
    from blocklab.lab.patterns import Misses


@dataclass(frozen=True)
class Handle:
    """An object that stays where it was made, such as an `nn.Module`. Number 0 is the file itself."""

    number: int
    kind: str = ""


class Call(NamedTuple):
    target: Handle
    path: tuple[str, ...]  # attributes to follow from the target
    args: tuple[Any, ...] | None  # None reads the attribute without calling it
    kwargs: dict[str, Any]
    gradient_seed: int | None = None  # if given, gradients are taken, and this draws the upstream gradient
    echo: bool = True  # send back the arguments that the call has changed


class Returned(NamedTuple):
    value: Any
    arguments: Sequence[Tensor | None]  # the tensors among the arguments, as the call left them; None is as it was sent


class Raised(NamedTuple):
    types: list[str]  # the exception's class, and then its bases
    message: str
    line: int | None


class Missing(NamedTuple):
    name: str
    similar: str | None


Reply = Returned | Raised | Missing


class Backend(Protocol):
    """Code that can be called: the learner's, the solution, or a known mistake."""

    def perform(self, call: Call, /) -> Reply: ...


@dataclass(eq=False)
class Failure(Exception):
    """Ends a trial, and says why."""

    text: Text
    line: int | None = None
    conclusive: bool = False  # nothing is learnt from more trials, or from comparing values with known mistakes
    symptom: str | None = None  # the kind of fault, such as `leak`, by which a known mistake may still be named
    misses: "Misses | None" = None

    def in_full(self) -> Text:
        return lines(self.text, self.misses and self.misses.pattern())


_CONTAINERS = (list, tuple, dict)
_LEAVES = {Tensor, int, float, bool, str, type(None)}  # the usual ones, which a glance tells from a container


def transform(value: Any, change: Callable[[Any], Any]) -> Any:
    """`value` with `change` applied to each leaf, and its containers rebuilt as plain lists, tuples and dicts."""
    if type(value) in _LEAVES or not isinstance(value, _CONTAINERS):
        return change(value)
    if isinstance(value, dict):
        return dict(zip(value, transform(list(value.values()), change), strict=True)) if value else {}
    items = [change(item) if type(item) in _LEAVES else transform(item, change) for item in value]
    return items if isinstance(value, list) else tuple(items)


def leaves(value: Any) -> list[Any]:
    if not isinstance(value, _CONTAINERS):
        return [value]
    found: list[Any] = []
    for item in value.values() if isinstance(value, dict) else value:
        found += [item] if type(item) in _LEAVES else leaves(item)
    return found


def tensors_in(value: Any) -> list[Tensor]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, Tensor)]


def identical(a: Tensor, b: Tensor) -> bool:
    if a.dtype != b.dtype:
        return False
    if not (a.is_cpu and b.is_cpu):
        b = b.to(a.device)
    return a.equal(b) or (a.shape == b.shape and bool(((a == b) | (a.isnan() & b.isnan())).all()))


def labelled(value: Any, label: str) -> list[tuple[str, Any]]:
    """The leaves, in the same order, each with the expression that selects it."""
    if isinstance(value, dict):
        return [pair for key, item in value.items() for pair in labelled(item, f"{label}[{key!r}]")]
    if isinstance(value, list | tuple):
        return [pair for index, item in enumerate(value) for pair in labelled(item, f"{label}[{index}]")]
    return [(label, value)]


def labelled_tensors(args: tuple[Any, ...] | None, kwargs: dict[str, Any]) -> list[tuple[str, Tensor]]:
    """The tensors among a call's arguments, as `args[0]` or by keyword."""
    pairs = labelled(args, "args") + [pair for name, value in kwargs.items() for pair in labelled(value, name)]
    return [(label, leaf) for label, leaf in pairs if isinstance(leaf, Tensor)]
