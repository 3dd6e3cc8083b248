from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from distindex.config_files import load_config
from distindex.images.queries import MemoryUnit
from distindex.images.sources import open_sources
from distindex.storage.manifest import Fitted, Model
from distindex.storage.store import Store
from distindex.storage.vectors import Vectors
from distindex.training.sampling import Sampled
from distindex.workers.extraction import ExtractionWorker
from distindex.workers.training import TrainingWorker
from tests.helpers import QUICK, encoded, needs_gpu


@pytest.fixture(scope="module")
def trained(tmp_path_factory, holidays, dinov2_weights):
    """The hybrid preset at a size that 24 images whiten, trained without Ray."""
    store = Store(str(tmp_path_factory.mktemp("store")))
    sizes = {f"channels.{name}.dims": 8 for name in load_config("hybrid").channels}
    config = load_config("hybrid", QUICK | sizes | {"dinov2.weights": str(dinov2_weights)})
    worker, trainer = (
        kind(store, config, gpu=False, threads=2) for kind in (ExtractionWorker, TrainingWorker)
    )
    [unit, _] = open_sources([holidays])[0].units
    worker.sample_descriptors(unit, 200, [0], "descriptors")
    raw = Model(
        weights={}, vocabularies=Fitted(key="", file=trainer.fit_vocabularies(["descriptors"]))
    )
    worker.write_vectors(unit, raw, "sample")
    model = raw.model_copy(
        update={"projections": Fitted(key="", file=trainer.fit_projections(["sample"]))}
    )
    return store, config, worker, unit, raw, model


def least_cosine(first, second):
    assert first.rows.equals(second.rows)
    return min(
        (values.astype(float) * second.channels[name]).sum(1).min()
        for name, values in first.channels.items()
    )


def test_a_vector_does_not_depend_on_its_batch(trained):
    *_, worker, unit, raw, model = trained
    for stage in (raw, model):
        alone = Vectors.join(
            [worker.describe(unit.select([row]), stage) for row in range(len(unit))]
        )
        assert least_cosine(alone, worker.describe(unit, stage)) > 0.999


def test_the_training_sample_is_reduced_without_being_read_again(trained, monkeypatch):
    store, _, worker, unit, raw, model = trained
    expected, positions, read = worker.describe(unit, model), [0, 3, 4, 15], []
    worker.write_vectors(unit.select(positions), raw, "part")
    monkeypatch.setattr(
        "distindex.images.files.read_file",
        lambda path, *_: read.append(path) or Path(path).read_bytes(),
    )
    worker.write_vectors(unit, model, "whole", Sampled(positions, "part"))
    assert sorted(read) == np.delete(expected.rows["location"].to_pylist(), positions).tolist()
    assert least_cosine(Vectors.from_parquet(store.read("whole")), expected) > 0.999


def test_odd_images_get_finite_vectors_and_bad_ones_a_reason(trained):
    *_, worker, _, _, model = trained
    images = [
        encoded(Image.new("RGB", size, "grey"), "PNG") for size in ((1, 1), (4000, 1), (300, 200))
    ]
    found = worker.describe(
        MemoryUnit([("bad", b"text"), *(("odd", image) for image in images)]), model
    )
    assert found.readable.tolist() == [False, True, True, True]
    assert all(np.isfinite(values).all() for values in found.channels.values())
    assert not any(
        found.channels[name].any() for name in ("hessian_affine", "hessian_laplace", "dense3")
    )


@needs_gpu
def test_the_gpu_agrees_with_the_cpu_and_across_batches(trained):
    store, config, on_cpu, unit, raw, model = trained
    on_gpu = ExtractionWorker(store, config, gpu=True, threads=2)
    for stage in (raw, model):
        together = on_gpu.describe(unit, stage)
        assert least_cosine(together, on_cpu.describe(unit, stage)) > 0.98
        alone = Vectors.join(
            [on_gpu.describe(unit.select([row]), stage) for row in range(len(unit))]
        )
        assert least_cosine(together, alone) > 0.999
