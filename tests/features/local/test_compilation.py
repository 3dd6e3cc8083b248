import subprocess
import sys

import numpy as np
import pytest

from distindex.features.local.lanes import SCRATCH_SIZES

COUNT_COMPILATIONS = """
from distindex.features.local import cpu, lanes, launch, samplers
from distindex.config import SAMPLERS, FisherSettings
from tests.helpers import CPU, grey
list(samplers.describe([grey("camera")], SAMPLERS, FisherSettings(), CPU))
stats = [cpu.launcher(body, launch.SOURCE_DIGEST).stats for body in lanes.SCRATCH_SIZES]
print(sum(len(one.cache_hits) for one in stats), sum(len(one.cache_misses) for one in stats))
"""


def test_a_new_process_loads_every_kernel_from_disk(first_launches, pytestconfig):
    output = subprocess.check_output(
        [sys.executable, "-c", COUNT_COMPILATIONS], cwd=pytestconfig.rootpath, text=True
    )
    assert output.split() == [str(len(first_launches)), "0"]


@pytest.mark.skipif(sys.platform != "linux", reason="the CUDA compiler is for Linux")
def test_every_kernel_compiles_for_cuda(first_launches, monkeypatch):
    from numba_cuda_mlir import cuda as compiler
    from numba_cuda_mlir import tools, types

    monkeypatch.setattr(
        tools, "get_gpu_compute_capability", lambda kind=str: (9, 0) if kind is tuple else "sm_90a"
    )
    from distindex.features.local import cuda

    def type_of(value):
        scalar = getattr(types, np.asarray(value).dtype.name)
        return types.Array(scalar, value.ndim, "C") if isinstance(value, np.ndarray) else scalar

    assert first_launches.keys() == SCRATCH_SIZES.keys()
    for body, (_, args) in first_launches.items():
        signature = types.int64, types.Tuple([type_of(arg) for arg in args])
        ptx, _ = compiler.compile_ptx(
            cuda.launcher(body, "").py_func, signature, cc=(9, 0), fastmath=True
        )
        assert ".entry" in ptx
        assert "st.global" in ptx, body.__name__
