"""Times distindex beside each of its peers, and prints the ratios.

    python benchmarks/speed.py DATA [PART...] [--vectors EXPORTED] [--autofaiss PYTHON]

DATA holds ukbench/ and photos/. The parts are local, network, mixture, start and search, which
needs the vectors of a large index. With a GPU, local and network run on it; otherwise on one core.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

import torch
from hardware import describe_hardware, one_core, timed
from local_speed import local_speed
from mixture_speed import mixture_speed
from network_speed import network_speed
from search_speed import search_speed

import distindex

PARTS = ("local", "network", "mixture", "start", "search")
TIMED_ALONE = "import time; started = time.perf_counter(); {}; print(time.perf_counter() - started)"
STARTING_RAY = "from distindex.cluster.connect import connect; (ray := connect()).__enter__()"


def python(*arguments):
    return subprocess.run(
        [sys.executable, *map(str, arguments)], check=True, capture_output=True
    ).stdout


def start_speed(photos, folder):
    """Medians of three runs. A first search should take at most twice the first two together."""

    def median(measure):
        return statistics.median(measure() for _ in range(3))

    floors = [
        median(lambda code=code: float(python("-c", TIMED_ALONE.format(code))))
        for code in ("import torch", STARTING_RAY)
    ]
    print("Importing torch {:.2f} s; importing and starting Ray {:.2f} s".format(*floors))
    print(f"--help: {median(lambda: timed(python, '-m', 'distindex', '--help')[0]):.2f} s")
    images = sorted(photos.iterdir())[:50]
    for preset in ("fisher", "hybrid"):
        distindex.build(images, index := folder / preset, config=preset)
        seconds = median(
            lambda index=index: timed(python, "-m", "distindex", "search", index, images[0])[0]
        )
        print(
            f"A first search, {preset}: {seconds:.2f} s, {seconds / sum(floors):.2f} times their "
            "sum",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--vectors", type=Path, help="a file from distindex export")
    parser.add_argument("--autofaiss", metavar="PYTHON", help="of an environment that has it")
    parser.add_argument("--network", default="vgg16")
    args, gpu = parser.parse_args(), torch.cuda.is_available()
    print(describe_hardware())
    with nullcontext() if gpu else one_core():
        if "local" in args.parts:
            local_speed(args.data / ("photos" if gpu else "ukbench"), 120_000 if gpu else 720)
        if "network" in args.parts:
            network_speed(args.data / "photos", args.network, 48_000 if gpu else 72)
    with tempfile.TemporaryDirectory() as folder:
        if "mixture" in args.parts:
            with one_core():
                mixture_speed(args.data / "photos")
        if "start" in args.parts:
            start_speed(args.data / "ukbench", Path(folder))
        if "search" in args.parts and args.vectors:
            search_speed(args.vectors, Path(folder), args.autofaiss)


if __name__ == "__main__":
    main()
