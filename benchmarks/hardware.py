"""Names the machine that a benchmark ran on."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path


def describe_hardware():
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    parts = [f"{model[1] if model else platform.processor()}, {os.cpu_count()} cores"]
    if shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        parts += subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
    return "; ".join(parts)
