"""Runs each kernel as a GPU does, with a thread for each lane of a warp, against the CPU's result.

It checks how lanes share their work and where they wait for each other, with no GPU at hand.
"""

import copy
import functools
import threading
from concurrent.futures import ThreadPoolExecutor
from types import FunctionType

import numpy as np
import pytest

from distindex.features.local import cpu, lanes, patches
from distindex.features.local.lanes import SCRATCH_SIZES, SHARED_FUNCTIONS, WARP
from distindex.features.local.launch import SOURCE_DIGEST

ITEMS = 4


def run_as_warps(body, items, args):
    barrier, lock, terms = threading.Barrier(WARP, timeout=60), threading.Lock(), {}

    def lane_sum(value):
        terms[threading.get_ident()] = value
        barrier.wait()
        total = sum(terms.values())
        barrier.wait()
        return total

    def fetch_add(*args):
        with lock:
            return lanes.fetch_add(*args)

    primitives = {
        lanes.lane_count: lambda: WARP,
        lanes.lane_sum: lane_sum,
        lanes.sync: barrier.wait,
        lanes.fetch_add: fetch_add,
    }

    @functools.cache
    def on_warp(function):
        if function in primitives:
            return primitives[function]
        function = patches.fill_patch_on_gpu if function is patches.fill_patch else function
        used = {name: function.__globals__.get(name) for name in function.__code__.co_names}
        callees = {name: on_warp(one) for name, one in used.items() if one in SHARED_FUNCTIONS}
        return FunctionType(function.__code__, function.__globals__ | callees)

    def run_lane(item, lane, scratch):
        on_warp(body)(item, lane, scratch, args)
        barrier.wait()

    with ThreadPoolExecutor(WARP) as warp:
        for item in range(items):
            scratch = np.full(SCRATCH_SIZES[body], np.nan, np.float32)
            list(warp.map(run_lane, [item] * WARP, range(WARP), [scratch] * WARP))


@pytest.mark.parametrize("body", SCRATCH_SIZES, ids=lambda body: body.__name__)
def test_a_warp_computes_what_one_lane_does(body, first_launches):
    items, before = first_launches[body]
    expected, found = copy.deepcopy(before), copy.deepcopy(before)
    cpu.launcher(body, SOURCE_DIGEST)(min(items, ITEMS), expected)
    run_as_warps(body, min(items, ITEMS), found)

    written = [
        (ours, theirs)
        for old, ours, theirs in zip(before, found, expected, strict=True)
        if np.asarray(old).tobytes() != np.asarray(theirs).tobytes()
    ]
    assert written
    for ours, theirs in written:
        if ours.dtype.kind == "i":  # lanes append peaks in any order
            ours, theirs = np.sort(ours), np.sort(theirs)
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=2e-3)
