"""Batch search beside FAISS flat, hand-tuned FAISS indexes and autofaiss, at equal recall."""

import subprocess

import faiss
import numpy as np
import pyarrow.parquet as pq
from hardware import compare, one_core, timed

import distindex

K, RECALL = 100, 0.99
QUERIES, JUDGED = 10_000, 1000  # recall is measured on the first
HAND_TUNED = ("RR{dims},IVF4096,PQ{dims}x4fsr,RFlat", "RR{dims},IVF4096,PQ{half}x4fsr,RFlat")
AUTOFAISS = """import sys, autofaiss
autofaiss.build_index(sys.argv[1], sys.argv[2], sys.argv[2] + ".json", metric_type="ip", verbose=40)
"""


def recall(found, exact):
    return np.mean([np.isin(wanted, got).mean() for got, wanted in zip(found, exact, strict=False)])


def best_rate(index, queries, exact, ladders):
    """Of the first setting in each ladder that reaches the recall, the fastest."""
    rates = {}
    for ladder in ladders:
        for setting in ladder:
            faiss.ParameterSpace().set_index_parameters(index, setting)
            if (reached := recall(index.search(queries[:JUDGED], K)[1], exact)) >= RECALL:
                with one_core():
                    rates[f"{setting}, recall {reached:.4f}"] = (
                        len(queries) / timed(index.search, queries, K)[0]
                    )
                break
    return max(rates.items(), key=lambda one: one[1], default=None)


def peers(values, queries, exact, folder, autofaiss_python):
    dims = values.shape[1]
    flat = faiss.IndexFlatIP(dims)
    flat.add(values)
    if faiss.get_num_gpus():
        flat = faiss.index_cpu_to_gpu(faiss.StandardGpuResources(), 0, flat)
        flat.search(queries, K)
        yield "FAISS flat on the GPU", len(queries) / timed(flat.search, queries, K)[0]
        return
    with one_core():
        yield "FAISS flat", 2 * JUDGED / timed(flat.search, queries[: 2 * JUDGED], K)[0]
    probes = np.unique(np.round(2 ** np.arange(5, 11, 0.25)).astype(int))
    for factory in (one.format(dims=dims, half=dims // 2) for one in HAND_TUNED):
        index = faiss.index_factory(dims, factory, faiss.METRIC_INNER_PRODUCT)
        seconds = timed(index.train, values[:160_000])[0] + timed(index.add, values)[0]
        factors = (2, 3) if f"PQ{dims}" in factory else (6, 8)
        ladders = [
            [f"nprobe={probe},k_factor_rf={factor}" for probe in probes] for factor in factors
        ]
        if best := best_rate(index, queries, exact, ladders):
            yield f"{factory}, built in {seconds:.0f} s, {best[0]}", best[1]
    if autofaiss_python:
        command = [autofaiss_python, "-c", AUTOFAISS, folder / "values", folder / "auto.faiss"]
        seconds, _ = timed(subprocess.run, command, check=True, capture_output=True)
        index = faiss.read_index(str(folder / "auto.faiss"))
        name = "nprobe" if faiss.try_extract_index_ivf(index) else "efSearch"
        if best := best_rate(
            index, queries, exact, [[f"{name}={probe}" for probe in (*probes, 4096)]]
        ):
            yield (
                f"autofaiss ({type(index).__name__}), built in {seconds:.0f} s, {best[0]}",
                best[1],
            )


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
        index.search(queries[:JUDGED], K)
        seconds, answers = timed(index.search, queries, K)
        latency = np.median([timed(index.search, query, 10)[0] for query in queries[:100]])
    reached = recall(
        [[int(hit.id.rpartition("/")[2]) for hit in one.results] for one in answers[:JUDGED]], exact
    )
    del answers
    print(f"{info.index_type}: built and tuned in {building:.0f} s, recall {reached:.4f}")
    print(f"One query, k = 10: {latency * 1e3:.1f} ms")
    work = f"Search, {len(values):,} x {values.shape[1]}, k = {K}, one core"
    compare(
        work,
        "queries/s",
        len(queries) / seconds,
        dict(peers(values, queries, exact, folder, autofaiss_python)),
    )
