import os
import platform
import subprocess
import sys

import faiss
import numpy as np
import pytest

from distindex.search.byte_lists import add_to_byte_lists, byte_lists, has_byte_lists
from distindex.search.ranking import NO_ROW

LISTS = 16


def unit_vectors(count, width, seed):
    random = np.random.default_rng(seed)
    values = (random.normal(0.3, 1, (count, width)) * np.linspace(2, 1, width)).astype(np.float32)
    faiss.normalize_L2(values)
    return values


def trained(values, factory=f"IVF{LISTS},SQ8"):
    index = faiss.index_factory(values.shape[1], factory, faiss.METRIC_INNER_PRODUCT)
    index.train(values)
    return index


@pytest.mark.parametrize(("width", "threads"), [(4, 1), (7, 3), (64, 1), (129, 2), (898, 1)])
def test_it_finds_what_faiss_finds_in_the_same_lists(width, threads):
    values, queries = unit_vectors(3001, width, 0), unit_vectors(101, width, 1)
    index = trained(values)
    index.add(values)
    index.nprobe = 5
    expected, numbers = index.search(queries, 1000)
    scores, labels = byte_lists(index, np.arange(len(values))).top(queries, 20, 5, threads)

    assert np.abs(scores - expected[:, :20]).max() < 0.01
    for query, found in enumerate(labels):
        theirs = dict(zip(numbers[query], expected[query], strict=True))
        assert len(set(found)) == 20
        assert scores[query] == pytest.approx([theirs[label] for label in found], abs=0.01)


def test_unlabelled_rows_are_passed_over_and_short_results_are_padded():
    values = unit_vectors(700, 12, 0)
    index = trained(values)
    index.add(values[:9])  # most lists stay empty
    labels = np.array([10, NO_ROW, 12, 13, NO_ROW, 15, 16, 17, 18])
    scores, found = byte_lists(index, labels).top(values[:3], 9, 99, 1)

    assert (np.sort(found[:, :7]) == labels[labels != NO_ROW]).all()
    assert (found[:, 7:] == NO_ROW).all()
    assert np.isneginf(scores[:, 7:]).all()


def test_rows_that_are_all_alike_neither_overflow_nor_repeat():
    values = np.tile(unit_vectors(1, 32, 0), (700, 1))
    index = trained(values)
    add_to_byte_lists(index, values)
    queries = np.vstack([values[0], -values[0], 0 * values[0]])
    scores, found = byte_lists(index, np.arange(700)).top(queries, 50, LISTS, 1)

    assert scores == pytest.approx(np.repeat([[1], [-1], [0]], 50, 1), abs=0.01)
    assert [len(set(row)) for row in found] == [50] * 3


def test_added_rows_go_to_their_nearest_centre_or_one_as_good():
    values = unit_vectors(2000, 33, 0)
    index = trained(values)
    add_to_byte_lists(index, values)
    index.make_direct_map()
    chosen = faiss.vector_to_array(index.direct_map.array) >> 32
    products = values @ index.quantizer.reconstruct_n().T

    assert products[np.arange(len(values)), chosen] == pytest.approx(products.max(1), abs=0.01)
    assert index.reconstruct_n() == pytest.approx(values, abs=0.05)


@pytest.mark.parametrize(
    ("factory", "width"),
    [("IVF4,SQ4", 8), ("IVF4,Flat", 8), ("SQ8", 8), ("IVF4_HNSW8,SQ8", 8), ("IVF4,SQ8", 3)],
)
def test_other_indexes_are_left_to_faiss(factory, width):
    assert not has_byte_lists(trained(unit_vectors(200, width, 0), factory))
    assert has_byte_lists(trained(unit_vectors(200, 8, 0), "IVF4,SQ8"))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 features")
def test_a_processor_without_byte_products_finds_the_same():
    plain = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+f16c"}
    command = [sys.executable, "-m", "pytest", "-n0", __file__, "-k", "what_faiss_finds"]
    subprocess.run(command, env=os.environ | plain, check=True)
