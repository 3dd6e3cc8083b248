import copy

import pytest

from distindex.config import SAMPLERS, FisherSettings
from distindex.features.local import cpu
from distindex.features.local.samplers import describe
from tests.helpers import CPU, grey


@pytest.fixture(scope="module")
def first_launches():
    """For each kernel, its number of items and the arguments that it got, before it ran."""
    launches, launcher = {}, cpu.launcher

    def recording(body, digest):
        def run(items, args):
            launches.setdefault(body, (items, copy.deepcopy(args)))
            launcher(body, digest)(items, args)

        return run

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cpu, "launcher", recording)
        list(describe([grey("camera")[100:190, 170:310]], SAMPLERS, FisherSettings(), CPU))
    return launches
