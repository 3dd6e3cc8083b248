"""A build's training steps: vocabularies from descriptors, then the rest from whole vectors."""

import math
from typing import Any

from ..images.sources import units_of
from ..keys import key_of
from ..progress import step
from ..storage.manifest import Fitted, Model
from ..training.sampling import Sampled, draw_sample, sample_units
from .plan import Plan
from .workspace import Task, Workspace, work_file


def train_model(plan: Plan, work: Workspace) -> tuple[Model, dict[str, Sampled]]:
    """The model, and by unit key the images whose vectors training has left in work files."""
    config, seed = plan.config, plan.config.training.seed
    vocabularies = _fit_vocabularies(plan, work) if config.samplers else None
    unreduced = plan.untrained.model_copy(update={"vocabularies": vocabularies})
    tasks, sampled = _plan_sample(plan, unreduced)
    sample = "Describing the sample", "write_vectors", tasks
    projections = references = None
    if config.reductions:
        projections = _fit(work, "projections", (config.reductions, seed), *sample)
    if len(config.channels) > 1:  # whatever the fusion rule, so that changing it reads no image
        on_itself = plan.trains_on == "collection"
        references = _fit(
            work, "references", seed, *sample, projections and projections.file, on_itself
        )
    work.dismiss("trainer")
    model = unreduced.model_copy(update={"projections": projections, "references": references})
    return model, {unit: one for unit, one in sampled.items() if work.has(one.name)}


def _fit_vocabularies(plan: Plan, work: Workspace) -> Fitted:
    config, training = plan.config, plan.config.training
    units = sample_units(units_of(plan.training_sources), training.vocabulary_images, training.seed)
    # A few images give more descriptors each, but not so many that fitting outlasts describing.
    per_image = math.ceil(
        training.descriptors / max(sum(map(len, units)), training.vocabulary_images // 4)
    )
    settings = config.images, config.samplers, config.fisher, per_image
    tasks = []
    for number, unit in enumerate(units):
        seed = [training.seed, number]
        name = work_file(key_of("descriptors", settings, seed, unit.key), "safetensors")
        tasks.append(Task(name, len(unit), (unit, per_image, seed, name)))
    return _fit(work, "vocabularies", None, "Sampling descriptors", "sample_descriptors", tasks)


def _plan_sample(plan: Plan, model: Model) -> tuple[list[Task], dict[str, Sampled]]:
    tasks, sampled = [], {}
    for unit, positions in draw_sample(
        units_of(plan.training_sources), plan.sample_size, plan.config.training.seed
    ):
        name = work_file(
            key_of("sample", plan.extraction_key, model.identity, unit.key, positions), "parquet"
        )
        tasks.append(Task(name, len(positions), (unit.select(positions), model, name)))
        sampled[unit.key] = Sampled(positions, name)
    return tasks, sampled


def _fit(
    work: Workspace,
    what: str,
    settings: Any,
    title: str,
    method: str,
    tasks: list[Task],
    *args: Any,
) -> Fitted:
    """Have the extractors run `tasks`, and the trainer fit `what` to their files and `args`."""
    names = [task.name for task in tasks]
    key = key_of(what, settings, names, args)
    if fitted := work.recall(key, Fitted):
        return fitted
    work.trainer.warm_up()
    work.run(title, method, tasks)
    with step(f"Fitting {what}"):
        file = work.trainer.call(f"fit_{what}", names, *args)
    return work.remember(Fitted(key=key, file=file))
