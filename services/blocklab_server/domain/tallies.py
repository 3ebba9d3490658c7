"""What the dashboard counts, from one learner's attempts at one lab."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from blocklab_server.domain.grades import Mark
from blocklab_server.models import FindingKind


class _Check(msgspec.Struct, gc=False):
    id: str
    status: str
    mistake: str | None = None


class _Report(msgspec.Struct, gc=False):
    """The little of a report that is counted. Its messages are skipped, not decoded."""

    checks: list[_Check] = []
    message: msgspec.Raw = msgspec.Raw(b"null")


_DECODER = msgspec.json.Decoder(_Report)


class Outcome(NamedTuple):
    lab_version: str
    failing: tuple[str, ...] = ()
    findings: frozenset[tuple[FindingKind, str]] = frozenset()


def outcome(lab_version: str, report_json: str | None) -> Outcome:
    """Full marks need no report."""
    if report_json is None:
        return Outcome(lab_version)
    report = _DECODER.decode(report_json)
    failing = [check for check in report.checks if check.status != "passed"]
    findings: set[tuple[FindingKind, str]] = {("mistake", check.mistake) for check in failing if check.mistake}
    if not findings:  # one mistake may fail many checks and be named at a few, so the rest are not unknown
        unloaded = bytes(report.message) != b"null" and len(failing) == len(report.checks)
        failed = [] if unloaded else [check.id for check in failing if check.status != "skipped"]
        findings.add(("unnamed", ",".join(failed)))
    return Outcome(lab_version, tuple(check.id for check in failing), frozenset(findings))


def progress(marks: Sequence[Mark], outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """The columns of a `Standing` that no rule bears on."""
    shares = [100 * mark.score / mark.max_score for mark in marks]
    best = max(shares, default=0)
    gained_at = shares.index(best) + 1 if best else 0
    first, last = (outcomes[0].failing, outcomes[-1].failing) if outcomes else ((), ())
    versions = {each.lab_version for each in outcomes}
    return {
        "attempts": len(marks),
        "attempts_to_pass": gained_at if best == 100 else None,
        "attempts_since_gain": len(marks) - gained_at,
        "best": best,
        "last_at": marks[-1].received_at if marks else None,
        "last_id": marks[-1].id if marks else None,
        "lab_version": versions.pop() if len(versions) == 1 else None,
        "failing_first": ",".join(first),
        "failing_last": ",".join(last),
    }


def findings(marks: Sequence[Mark], outcomes: Sequence[Outcome]) -> Iterator[dict[str, Any]]:
    """The columns of each `Finding`."""
    showing: dict[tuple[FindingKind, str], list[Mark]] = {}
    for mark, each in zip(marks, outcomes, strict=True):
        for finding in each.findings:
            showing.setdefault(finding, []).append(mark)
    for (kind, key), found in showing.items():
        latest = found[-1]
        example = {"submission_id": latest.id, "seen_at": latest.received_at}
        yield {"kind": kind, "key": key, "times": len(found), "is_current": latest == marks[-1], **example}
