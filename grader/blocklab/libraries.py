"""Which Python libraries a requirement brings in, going by what is installed."""

from collections.abc import Iterable, Iterator
from importlib.metadata import Distribution, PackageNotFoundError, distribution

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def closure(wanted: Iterable[str]) -> Iterator[tuple[Requirement, Distribution | None]]:
    """Each of these requirements and all that they require in turn, with what is installed under its name."""
    waiting, opened = [Requirement(text) for text in wanted], set()
    for requirement in waiting:
        try:
            installed = distribution(requirement.name)
        except PackageNotFoundError:
            yield requirement, None
            continue
        yield requirement, installed
        for extra in ("", *sorted(requirement.extras)):
            if (key := (canonicalize_name(requirement.name), extra)) not in opened:
                opened.add(key)
                needs = map(Requirement, installed.requires or [])
                waiting += [need for need in needs if not need.marker or need.marker.evaluate({"extra": extra})]


def unmet(wanted: Iterable[str]) -> list[str]:
    """What is missing, or installed at a release that will not do."""
    found = {
        canonicalize_name(requirement.name): f"{requirement.name}{requirement.specifier}"
        for requirement, installed in closure(wanted)
        if not installed or not requirement.specifier.contains(installed.version, prereleases=True)
    }
    return sorted(found.values())
