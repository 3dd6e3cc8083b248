"""The real workers and shards, called in this process, for tests that are not about Ray.

An actor takes seconds to start, and these tests would start hundreds.
"""

import pkgutil
from contextlib import contextmanager, nullcontext
from itertools import starmap

import pytest

from distindex.cluster.crew import Crew
from distindex.cluster.isolation import Extractors
from distindex.workers.extraction import ExtractionWorker
from distindex.workers.training import TrainingWorker
from distindex.workers.verification import VerificationWorker
from tests.helpers import group_of


class DirectPool:
    def __init__(self, kind, store, config):
        self._worker = kind(store, config, gpu=False, threads=1)

    def call(self, method, *args):
        return getattr(self._worker, method)(*args)

    def map(self, method, calls, images=()):
        return enumerate(self.call(method, *args) for args in calls)

    def threads_for(self, calls):
        return 1

    def warm_up(self):
        pass

    close = warm_up


@contextmanager
def without_ray():
    replacements = {
        "extractors": lambda crew, *args, pinned: Extractors(DirectPool(ExtractionWorker, *args)),
        "trainer": lambda crew, *args: DirectPool(TrainingWorker, *args),
        "verifiers": lambda crew, *args: DirectPool(VerificationWorker, *args),
        "shards": lambda crew, *args: nullcontext(group_of(*args)),
        "helped": lambda crew, name, calls, store=None: starmap(pkgutil.resolve_name(name), calls),
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, replacement in replacements.items():
            patch.setattr(Crew, name, replacement)
        yield
