"""Names the machine that a benchmark ran on, and confines work to one of its cores."""

import os
import platform
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from threadpoolctl import threadpool_limits


def describe_hardware():
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    parts = [f"{model[1] if model else platform.processor()}, {os.cpu_count()} cores"]
    if shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        parts += subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
    return "; ".join(parts)


@contextmanager
def one_core():
    """For this thread and the processes that it starts, Ray's included."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    with threadpool_limits(1), mock.patch.dict(os.environ, RAY_OVERRIDE_RESOURCES='{"CPU": 1}'):
        yield
    os.sched_setaffinity(0, cores)


def timed(function, *args, **options):
    """The seconds that a call takes, and its result."""
    started = time.perf_counter()
    result = function(*args, **options)
    return time.perf_counter() - started, result


def compare(work, unit, ours, peers):
    """Print rates, where more is better."""
    print(f"{work}: distindex {ours:,.1f} {unit}", flush=True)
    for peer, rate in peers.items():
        print(f"    {peer}: {rate:,.1f} {unit}; ratio {ours / rate:.2f}", flush=True)
