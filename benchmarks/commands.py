"""How quick the commands are: `--help`, what `submit` adds, a rerun of `check --watch`, and `grade` on many files."""

import contextlib
import json
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import psutil
from sides import answers

from blocklab.catalog import load_labs

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from serving import BLOCKLAB, environment, serving

LAB = "residual-stream"
Row = tuple[str, str]


def _seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def _run(*arguments: object, typed: str = "", **settings: object) -> None:
    command, variables = [*BLOCKLAB, *map(str, arguments)], environment(settings)
    variables.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    subprocess.run(command, env=variables, input=typed, capture_output=True, text=True, check=True)


def help_rows(runs: int = 15) -> list[Row]:
    median = statistics.median(_seconds(lambda: _run("--help")) for _ in range(runs))
    return [("`blocklab --help`", f"{median * 1000:.0f} ms")]


def submit_rows(runs: int = 15) -> list[Row]:
    """The whole command, less the same submission over a connection that is already open. The two take turns."""
    lab, added = load_labs()[LAB], []
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder, "data"), submissions_per_minute=10**6) as server:
        token, file, logins = server.add_user("benchmark").token, Path(folder, lab.filename), Path(folder, "logins")
        _run("login", server.url, typed=token, logins=logins)
        with server.client(token) as client:
            client.grade(lab.id, lab.solution)
            for source in islice(answers(lab, True), runs):
                file.write_text(source, "utf-8")
                command = _seconds(lambda: _run("submit", lab.id, file, logins=logins))
                time.sleep(0.2)  # for the sandbox to be ready again
                added.append(command - _seconds(lambda: client.grade(lab.id, file.read_bytes())))
    return [("What `blocklab submit` adds to grading", f"{statistics.median(added) * 1000:.0f} ms")]


def watch_rows(labs: tuple[str, ...] = (LAB, "c-block"), runs: int = 15) -> list[Row]:
    """From a save by renaming to the printed report, for right and wrong answers in turn."""
    rows = []
    for lab in map(load_labs().__getitem__, labs):
        with tempfile.TemporaryDirectory() as folder:
            file, times, sources = Path(folder, lab.filename), [], [answers(lab, True), answers(lab, False)]
            file.write_text(lab.solution, "utf-8")
            command = [*BLOCKLAB, "check", lab.id, str(file), "--watch", "--json"]
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as watch:
                assert watch.stdout
                try:
                    watch.stdout.readline()
                    for number in range(runs):
                        time.sleep(0.3)
                        Path(folder, "new").write_text(next(sources[wrong := number % 2]), "utf-8")
                        began = time.perf_counter()
                        Path(folder, "new").replace(file)
                        report = json.loads(watch.stdout.readline())
                        times.append(time.perf_counter() - began)
                        assert (report["score"] < lab.max_score) == wrong, report
                finally:
                    watch.send_signal(signal.SIGTERM)
        figure = f"{statistics.median(times) * 1000:.0f} ms"
        rows.append((f"A rerun of `blocklab check --watch`, {lab.id}", figure))
    return rows


def grade_rows(counts: tuple[int, ...] = (50, 500)) -> list[Row]:
    """Distinct files, a fifth of them wrong. In bubblewrap, where the sandbox's processes are the command's own."""
    lab, rows = load_labs()[LAB], []
    right, wrong = answers(lab, True), answers(lab, False)
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, f"{number}.py") for number in range(count)]
            for number, file in enumerate(files):
                file.write_text(next(right if number % 5 else wrong), "utf-8")
            command = [*BLOCKLAB, "grade", lab.id, *map(str, files), "--json", "--sandbox", "bubblewrap"]
            began, times, own, everything = time.perf_counter(), [], 0, 0
            with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as grade:
                for number, line in enumerate(grade.stdout):
                    times.append(time.perf_counter())
                    assert (json.loads(line)["score"] < lab.max_score) == (number % 5 == 0), line
                    if number % 10 == 5:
                        own = max(own, grade.memory_info().rss)
                        everything = max(everything, _memory(grade))
            assert len(times) == count
        each = (times[-1] - times[0]) / (count - 1)
        figure = (
            f"{times[-1] - began:.1f} s, {each * 1000:.0f} ms a file after the first; "
            f"at most {own / 2**20:.0f} MB, or {everything / 2**20:.0f} MB with its sandbox"
        )
        rows.append((f"`blocklab grade` on {count} files", figure))
    return rows


def _memory(root: psutil.Process) -> int:
    """The command and the largest process in its sandbox. The others are forks, which share most of their pages."""
    sizes = [0]
    for process in root.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            sizes.append(process.memory_info().rss)
    return root.memory_info().rss + max(sizes)


def measure() -> list[Row]:
    return [*help_rows(), *submit_rows(), *watch_rows(), *grade_rows()]
