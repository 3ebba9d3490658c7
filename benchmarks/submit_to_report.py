"""Submit-to-report through a real server, side by side with a fresh container for each submission.

Every file is different, and the two sides take turns, so that whatever else the machine does slows both alike.
"""

import io
import tarfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from sides import (
    PAUSE_SECONDS,
    Client,
    answers,
    cold_launcher,
    in_fresh_container,
    is_ordinary,
    ms,
    p95,
    through_server,
    warm_server,
)

from blocklab.catalog import Lab, load_labs
from blocklab.engine.protocol import SCRATCH
from blocklab.grading import Grader
from blocklab.kit import kit_files, work_file
from blocklab.sandbox.docker import Docker, connect

HEADINGS = ("Lab", "Answer", "Fresh ms", "Alone ms", "p95", "Ratio", "In a row ms", "Ratio")
WARM_PER_ROUND = 5


def in_bare_container(launcher: Docker, lab: Lab) -> float:
    """A harder rival for C: no Python at all. It compiles the kit's own test with sanitizers, and runs it."""
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
        for name, text in (kit_files(lab, "en") | {work_file(lab): lab.solution}).items():
            entry = tarfile.TarInfo(Path(name).name)
            entry.size = len(text.encode())
            tar.addfile(entry, io.BytesIO(text.encode()))
    build = f"cd {SCRATCH} && tar x && cc -g -no-pie -fsanitize=address,undefined *.c -lm"
    script = f"{build} && ASAN_OPTIONS=detect_leaks=0 ./a.out >/dev/null; echo $?"
    client = connect()
    began = time.perf_counter()
    container = client.containers.create(command=["sh", "-c", script], stdin_open=True, **launcher.options())
    attached = container.attach_socket(params={"stdin": 1, "stdout": 1, "stream": 1})
    container.start()
    attached._sock.sendall(archive.getvalue())
    status = attached._sock.recv(4096)
    seconds = time.perf_counter() - began
    assert status[8:] == b"0\n", status
    return seconds


def time_all(
    lab: Lab, right: bool, client: Client, cold: Grader, launcher: Docker, rounds: int
) -> dict[str, list[float]]:
    times: dict[str, list[float]] = defaultdict(list)
    alone, in_a_row, fresh = (answers(lab, right) for _ in range(3))
    for _ in range(rounds):
        for _ in range(WARM_PER_ROUND):
            time.sleep(PAUSE_SECONDS)
            times["alone"].append(through_server(client, lab, next(alone), right))
        times["in a row"] += [through_server(client, lab, next(in_a_row), right) for _ in range(WARM_PER_ROUND)]
        time.sleep(PAUSE_SECONDS)
        times["fresh"].append(in_fresh_container(cold, lab, next(fresh), right))
        if lab.manifest.language == "c" and right:
            times["bare"].append(in_bare_container(launcher, lab))
            time.sleep(0.3)  # for the engine to finish removing that container
    return times


def measure(labs: list[str], rounds: int) -> Iterator[tuple[str, ...]]:
    launcher = cold_launcher()
    chosen = [lab for lab in load_labs().values() if (lab.id in labs if labs else lab.manifest.queue == "cpu")]
    ratios: dict[str, list[tuple[float, float]]] = defaultdict(list)
    with warm_server() as (server, _), server.client(server.add_user("benchmark").token) as client:
        for lab in chosen:
            with Grader(launcher) as cold:
                cold.prepare(lab)  # what is built once for a lab is not charged to the fresh container either
            for answer in ("right", "wrong"):
                times = time_all(lab, answer == "right", client, cold, launcher, rounds)
                alone, in_a_row = median(times["alone"]), median(times["in a row"])
                for rival, label in (("fresh", answer), ("bare", "right, beside `cc` alone")):
                    if rival in times:
                        base = median(times[rival])
                        warm = ms(alone), ms(p95(times["alone"])), f"{base / alone:.1f}x"
                        yield lab.id, label, ms(base), *warm, ms(in_a_row), f"{base / in_a_row:.1f}x"
                if is_ordinary(lab):
                    ratios[answer].append((median(times["fresh"]) / alone, median(times["fresh"]) / in_a_row))
    for answer, pairs in ratios.items():
        alone, in_a_row = map(median, zip(*pairs, strict=True))
        yield "The median PyTorch lab", answer, "", "", "", f"{alone:.1f}x", "", f"{in_a_row:.1f}x"
