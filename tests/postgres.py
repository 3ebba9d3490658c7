"""A real PostgreSQL for tests and benchmarks, gone afterwards."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
from serving import eventually

numbers = itertools.count(1)


@contextmanager
def private_postgres():
    """A private cluster on a socket. Yields a function that makes an empty database and returns its URL."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    assert initdb, "PostgreSQL is not installed; `make test` installs it"
    programs = Path(initdb).resolve().parent
    user = "nobody" if os.getuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory(prefix="blocklab-pg-", dir="/tmp") as folder:
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        cluster = ["-D", f"{folder}/cluster"]
        layout = ["--username=blocklab", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
        subprocess.run([programs / "initdb", *cluster, *layout], check=True, **options)
        # Not UTC, so that a time which forgets its zone shows.
        flags = ["-k", folder, "-h", "", "-c", "timezone=Asia/Shanghai", "-c", "fsync=off"]
        process = subprocess.Popen([programs / "postgres", *cluster, *flags], stderr=subprocess.DEVNULL, **options)

        def connect():
            with suppress(psycopg.OperationalError):
                return psycopg.connect(host=folder, user="blocklab", dbname="postgres", autocommit=True)

        def new_database():
            name = f"test_{next(numbers)}"
            with eventually(connect) as connection:
                connection.execute(f"CREATE DATABASE {name}")
            return f"postgresql://blocklab@/{name}?host={folder}"

        try:
            yield new_database
        finally:
            process.send_signal(signal.SIGINT)
            process.wait()
