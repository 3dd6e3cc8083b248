"""Times each stage of a large build, and samples the memory of its processes.

    python benchmarks/scale.py DATA WORK --images 100000 1000000 --size 64x48 --config fisher-128
    python benchmarks/scale.py DATA WORK --vectors 10000000

DATA holds holidays/ and photos/. The distractors are derived from the photos and kept in WORK.
Memory is the most that one process of a kind held, without mapped files.
"""

import argparse
import re
import shutil
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow.parquet as pq
from derived_images import parse_size, write_derived
from hardware import describe_hardware

import distindex

FINISHED = re.compile(r"([A-Z][^:]+): (?:.* in )?([\d.]+) s")
ACTOR = re.compile(r"ray::(\w+)Actor")
UKBENCH_QUERIES = 10_200


def sample_memory(driver, peaks):
    while driver.poll() is None:
        with suppress(psutil.Error):
            for process in (driver, *driver.children(recursive=True)):
                actor = ACTOR.match(" ".join(process.cmdline()))
                if kind := "driver" if process is driver else actor and actor[1].lower():
                    memory = process.memory_info()
                    peaks[kind] = max(peaks[kind], memory.rss - memory.shared)
        time.sleep(0.5)


def watch(title, *arguments):
    """Run a command, and print a line for each stage that it logs."""
    print(f"\n{title}", flush=True)
    started, peaks, lines = time.perf_counter(), Counter(), []
    command = [sys.executable, "-m", "distindex", *map(str, arguments)]
    driver = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    threading.Thread(target=sample_memory, args=(driver, peaks), daemon=True).start()
    for line in driver.stderr:
        lines.append(line)
        if stage := FINISHED.match(line):
            memory = ", ".join(f"{kind} {size / 1e6:.0f} MB" for kind, size in peaks.items())
            print(f"  {stage[1]:<28}{stage[2]:>8} s   {memory}", flush=True)
            peaks.clear()
    if driver.wait():
        sys.exit("".join(lines))
    print(
        f"  {'Whole command':<28}{time.perf_counter() - started:>8.1f} s   driver at the end "
        f"{peaks['driver'] / 1e6:.0f} MB"
    )
    print(
        *(f"  {line}" for line in driver.stdout if line.startswith(("Index", "Shards", "mAP"))),
        sep="",
        end="",
    )


def fresh(path):
    shutil.rmtree(path, ignore_errors=True)
    return path


def images(data, work, counts, size, config):
    holidays = fresh(work / "holidays")
    watch(
        "Training, and Holidays",
        "build",
        data / "holidays",
        "--train",
        data / "photos",
        "--config",
        config,
        "--index",
        holidays,
    )
    for count in counts:
        derived, index = work / f"derived-{count}", fresh(work / f"index-{count}")
        if not derived.exists():
            write_derived(data / "photos", derived, count, size)
        watch(
            f"{count:,} distractors", "build", holidays, "--distractors", derived, "--index", index
        )
        watch(
            "Holidays among them",
            "evaluate",
            index,
            "--truth",
            "holidays",
            "--out",
            work / f"report-{count}",
        )
    # UKBench's number of queries and positives. These groups mean nothing: the slow case.
    distindex.export(index, work / "all.parquet")
    ids = pq.read_table(work / "all.parquet", columns=["id"])["id"]
    groups = [
        f"{name},{number // 4}\n" for number, name in enumerate(ids[:UKBENCH_QUERIES].to_pylist())
    ]
    (work / "groups.csv").write_text("id,label\n" + "".join(groups))
    distindex.build(work / "all.parquet", fresh(work / "flat"), set={"index.factory": "Flat"})
    watch(
        f"{UKBENCH_QUERIES:,} queries",
        "evaluate",
        work / "flat",
        "--truth",
        work / "groups.csv",
        "--out",
        work / "report",
    )


def vectors(work, count, dims=128, file_rows=1_000_000):
    """Gaussian clusters whose spread falls with the dimension, as it does after a PCA."""
    random, folder = np.random.default_rng(0), fresh(work / "vectors")
    spread = np.arange(1, dims + 1, dtype=np.float32) ** -0.5
    centres = random.standard_normal((10_000, dims), np.float32)

    def draw(rows):
        return (
            (random.choice(centres, rows) + random.standard_normal((rows, dims), np.float32))
            * spread
        ).astype(np.float16)

    folder.mkdir()
    for first in range(0, count, file_rows):
        np.save(folder / f"{first // file_rows:03d}.npy", draw(min(file_rows, count - first)))
    np.save(work / "queries.npy", draw(UKBENCH_QUERIES))
    np.save(work / "few.npy", draw(100))
    index = fresh(work / "index-vectors")
    watch(f"{count:,} vectors", "build", folder, "--index", index)
    watch(
        "Queries, k = 100",
        "search",
        index,
        work / "queries.npy",
        "-k100",
        "--out",
        work / "results.parquet",
    )
    watch("100 more", "add", index, work / "few.npy")
    watch("One fewer", "remove", index, "vectors/000.npy/7")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--images", type=int, nargs="+")
    parser.add_argument("--size", type=parse_size, default=(500, 375))
    parser.add_argument("--config", default="hybrid")
    parser.add_argument("--vectors", type=int)
    args = parser.parse_args()
    args.work.mkdir(exist_ok=True)
    print(describe_hardware())
    if args.images:
        images(args.data, args.work, args.images, args.size, args.config)
    if args.vectors:
        vectors(args.work, args.vectors)


if __name__ == "__main__":
    main()
