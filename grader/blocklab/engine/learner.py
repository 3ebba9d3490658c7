"""The learner's process, up to the point where a language takes over."""

import os
import random
import sys
from collections.abc import Callable

import numpy as np
import torch
from msgspec import msgpack

from blocklab.engine.channel import Channel, max_body
from blocklab.engine.languages import PROGRAMS
from blocklab.engine.program import Confinement
from blocklab.engine.protocol import Load
from blocklab.engine.warm_up import start_device
from blocklab.report import Device

_loads = msgpack.Decoder(Load)


def run(channel: Channel, confine: Confinement, while_idle: Callable[[Channel], None], device: Device) -> None:
    """Standard input must already be empty, and standard output the file that the judge reads prints from."""
    # A fork inherits its parent's random state, which would be the same for every submission.
    random.seed()
    np.random.seed(random.getrandbits(32))
    torch.default_generator.seed()
    sys.stdout = sys.stderr = open(1, "w", buffering=1, encoding="utf-8", errors="replace", closefd=False)  # noqa: SIM115
    sys.stdin = open(os.devnull)  # noqa: PTH123, SIM115
    start_device(device)
    channel.send(b"")
    while_idle(channel)
    load = _loads.decode(channel.receive()[1])
    channel.max_body = max_body(load.manifest.limits.memory_mb)
    PROGRAMS[load.manifest.language].serve(load, channel, confine)
