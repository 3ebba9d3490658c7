"""The tables of docs/manual/performance.md. It needs a Docker engine and a quiet machine."""

import argparse
import os
import platform
import re
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

import burst
import commands
import large_class
import psutil
import rivals
import sign_in
import starts
import submit_to_report
import upkeep

from blocklab.sandbox.docker import connect

Rows = Iterable[Sequence[str]]
PARTS: dict[str, Callable[[], Rows]] = {
    "burst": burst.measure,
    "rivals": rivals.measure,
    "commands": commands.measure,
    "starts": starts.measure,
    "sign-in": sign_in.measure,
    "upkeep": upkeep.measure,
}


def machine() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{len(os.sched_getaffinity(0))} cores of {processor[1] if processor else platform.machine()}, "
        f"{psutil.virtual_memory().total >> 30} GB, Linux, Docker {connect().version()['Version']}, "
        f"Python {platform.python_version()}, torch {version('torch')}"
    )


def print_table(headings: Sequence[str], rows: Rows) -> None:
    print(f"\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def main() -> None:
    names = ["labs", *PARTS, "dashboard"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(names)}; by default, all")
    parser.add_argument("--lab", action="append", default=[], help="time only this lab; it may be repeated")
    parser.add_argument("--rounds", type=int, default=6, help="for each lab and answer")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(names):
        parser.error(f"no such part: {', '.join(unknown)}")
    chosen = arguments.parts or names
    print(machine())
    if "labs" in chosen:
        print_table(submit_to_report.HEADINGS, submit_to_report.measure(arguments.lab, arguments.rounds))
    if others := [PARTS[name] for name in chosen if name in PARTS]:
        print_table(("Work", "Measured"), (row for measure in others for row in measure()))
    if "dashboard" in chosen:
        print_table(("Median (slowest)", *large_class.DATABASES), large_class.table(large_class.measure()))


if __name__ == "__main__":
    main()
