"""Batch search beside FAISS flat, hand-tuned FAISS indexes and autofaiss, at equal recall."""

import subprocess

import faiss
import numpy as np
import pyarrow.parquet as pq
from hardware import compare, one_core, timed

import distindex

K, RECALL = 100, 0.99
QUERIES, JUDGED = 10_000, 1000  # recall is measured on the first
# Each with the lengths of shortlist to try, as whole multiples of k.
HAND_TUNED = {
    "RR{dims},IVF4096,PQ{dims}x4fsr,RFlat": (2, 3),
    "RR{dims},IVF4096,PQ{half}x4fsr,RFlat": (6, 8),
}
RUNS, SECONDS_FOR_RUNS = 3, 20
AUTOFAISS = """import sys, autofaiss
autofaiss.build_index(sys.argv[1], sys.argv[2], sys.argv[2] + ".json", metric_type="ip", verbose=40)
"""


def recall(found, exact):
    return np.mean([np.isin(wanted, got).mean() for got, wanted in zip(found, exact, strict=False)])


def rate(search, queries):
    """Of the fastest of a few runs."""
    times = []
    while len(times) < RUNS and sum(times) < SECONDS_FOR_RUNS:
        times.append(timed(search, queries, K)[0])
    return len(queries) / min(times)


def at_equal_recall(title, index, queries, exact, ladders):
    """The rate at the first setting in each ladder that reaches the recall, or at its last."""
    for ladder in ladders:
        for setting in ladder:
            faiss.ParameterSpace().set_index_parameters(index, setting)
            if (reached := recall(index.search(queries[:JUDGED], K)[1], exact)) >= RECALL:
                break
        with one_core():
            speed = rate(index.search, queries)
        yield f"{title}, {setting}, recall {reached:.4f}", speed


def peers(values, queries, exact, folder, autofaiss_python):
    dims = values.shape[1]
    flat = faiss.IndexFlatIP(dims)
    flat.add(values)
    if faiss.get_num_gpus():
        flat = faiss.index_cpu_to_gpu(faiss.StandardGpuResources(), 0, flat)
        yield "FAISS flat on the GPU", rate(flat.search, queries)
        return
    with one_core():
        speed = rate(flat.search, queries[: 2 * JUDGED])
    yield "FAISS flat", speed
    probes = np.unique(np.round(2 ** np.arange(6, 12.1, 0.25)).astype(int))
    for pattern, factors in HAND_TUNED.items():
        factory = pattern.format(dims=dims, half=dims // 2)
        index = faiss.index_factory(dims, factory, faiss.METRIC_INNER_PRODUCT)
        seconds = timed(index.train, values[:160_000])[0] + timed(index.add, values)[0]
        ladders = [
            [f"nprobe={probe},k_factor_rf={factor}" for probe in probes] for factor in factors
        ]
        title = f"{factory}, built in {seconds:.0f} s"
        yield from at_equal_recall(title, index, queries, exact, ladders)
    if autofaiss_python:
        command = [autofaiss_python, "-c", AUTOFAISS, folder / "values", folder / "auto.faiss"]
        seconds, _ = timed(subprocess.run, command, check=True, capture_output=True)
        index = faiss.read_index(str(folder / "auto.faiss"))
        name = "nprobe" if faiss.try_extract_index_ivf(index) else "efSearch"
        title = f"autofaiss ({type(index).__name__}), built in {seconds:.0f} s"
        ladder = [f"{name}={probe}" for probe in probes]
        yield from at_equal_recall(title, index, queries, exact, [ladder])


def search_speed(exported, folder, autofaiss_python):
    """`exported` is what `distindex export` wrote. Some of its vectors are held out as queries."""
    column = pq.read_table(exported, columns=["vector"])["vector"].combine_chunks()
    values = np.random.default_rng(0).permutation(
        column.flatten().to_numpy().reshape(len(column), -1)
    )
    faiss.normalize_L2(values)
    queries, values = np.split(values, [QUERIES])
    exact = faiss.knn(queries[:JUDGED], values, K, faiss.METRIC_INNER_PRODUCT)[1]
    (folder / "values").mkdir()
    np.save(folder / "values/all.npy", values)
    building, info = timed(distindex.build, folder / "values", folder / "index", shards=1)
    with one_core(), distindex.open(folder / "index") as index:
        answers = index.search(queries[:JUDGED], K)
        ours = rate(index.search, queries)
        latency = np.median([timed(index.search, query, 10)[0] for query in queries[:100]])
    found = [[int(hit.id.rpartition("/")[2]) for hit in one.results] for one in answers]
    reached = recall(found, exact)
    print(f"{info.index_type}: built and tuned in {building:.0f} s, recall {reached:.4f}")
    print(f"One query, k = 10: {latency * 1e3:.1f} ms")
    work = f"Search, {len(values):,} x {values.shape[1]}, k = {K}, one core"
    compare(work, "queries/s", ours, dict(peers(values, queries, exact, folder, autofaiss_python)))
