"""The Celery worker. Each process of its pool holds one Slot, and a CPU worker's first has a SideSlot as well."""

import os
import socket
import sys
import warnings
from typing import NoReturn

from celery import signals
from celery.exceptions import CPendingDeprecationWarning, SecurityWarning
from celery.utils.log import current_process_index  # type: ignore[attr-defined]

from blocklab.catalog import Queue
from blocklab_server import logs
from blocklab_server.broker import GRADE_TASK, celery_app
from blocklab_server.service import Service
from blocklab_server.settings import Settings
from blocklab_server.worker.side import SideSlot
from blocklab_server.worker.slot import Slot


def run(settings: Settings, queue: Queue) -> NoReturn:
    slots: list[Slot] = []

    def open_slots(**_: object) -> None:
        service = Service(settings)  # after the fork, so that no connection is shared
        slots.append(Slot(service, queue))
        if queue == "cpu" and current_process_index(base=0) == 0:
            slots.append(SideSlot(service))
        for slot in slots:
            slot.start()

    def close_slots(**_: object) -> None:
        for slot in slots:
            slot.close()

    def grade() -> None:
        slots[0].wake()

    def set_up_logging(**_: object) -> None:
        logs.set_up(settings)

    app = celery_app(settings.redis_address)
    app.conf.update(
        # Together these keep a message in the queue, where any worker can take it, until a process is free for it.
        worker_prefetch_multiplier=1,
        task_acks_late=True,
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,  # a job needs only the database to finish
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
    )
    app.task(name=GRADE_TASK)(grade)
    signals.worker_process_init.connect(open_slots)
    signals.worker_process_shutdown.connect(close_slots)
    signals.setup_logging.connect(set_up_logging)
    warnings.simplefilter("ignore", SecurityWarning)  # warns root against unpickling; only JSON is accepted here
    warnings.simplefilter("ignore", CPendingDeprecationWarning)  # about the default of a setting that is given above
    worker = app.Worker(
        hostname=f"{queue}-{os.getpid()}@{socket.gethostname()}",
        queues=[queue],
        pool="prefork",
        concurrency=1 if queue == "gpu" else settings.worker_processes,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        quiet=True,
    )
    worker.start()
    sys.exit(worker.exitcode)
