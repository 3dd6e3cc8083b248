"""A build's training steps: vocabularies from descriptors, then projections from whole vectors."""

import math

from ..keys import key_of
from ..progress import step
from ..storage.manifest import Fitted, Model
from ..training.sampling import Sampled, draw_sample, sample_units
from .plan import Plan, units_of
from .workspace import Task, Workspace, work_file


def train_model(plan: Plan, work: Workspace) -> tuple[Model, dict[str, Sampled]]:
    """The model, and by unit key the images whose vectors training has left in work files."""
    vocabularies = _fit_vocabularies(plan, work) if plan.config.samplers else None
    model = Model(weights=plan.weights, vocabularies=vocabularies)
    if not plan.config.reductions:
        return model, {}
    projections, sampled = _fit_projections(plan, work, model)
    return model.model_copy(update={"projections": projections}), sampled


def _fit_vocabularies(plan: Plan, work: Workspace) -> Fitted:
    config, training = plan.config, plan.config.training
    units = sample_units(units_of(plan.training_sources), training.vocabulary_images, training.seed)
    per_image = math.ceil(
        training.descriptors / max(sum(map(len, units)), training.vocabulary_images // 4)
    )
    settings = config.images, config.samplers, config.fisher, per_image
    tasks = []
    for number, unit in enumerate(units):
        seed = [training.seed, number]
        name = work_file(key_of("descriptors", settings, seed, unit.key), "safetensors")
        tasks.append(Task(name, len(unit), (unit, per_image, seed, name)))
    key = key_of("vocabularies", [task.name for task in tasks])
    return work.recall(key, Fitted) or _fit(
        work, key, "vocabularies", "Sampling descriptors", "sample_descriptors", tasks
    )


def _fit_projections(
    plan: Plan, work: Workspace, model: Model
) -> tuple[Fitted, dict[str, Sampled]]:
    training = plan.config.training
    tasks, sampled = [], {}
    for unit, positions in draw_sample(
        units_of(plan.training_sources), training.images, training.seed
    ):
        name = work_file(
            key_of("sample", plan.extraction_settings, model.identity, unit.key, positions),
            "parquet",
        )
        tasks.append(Task(name, len(positions), (model, unit.select(positions), name)))
        sampled[unit.key] = Sampled(positions, name)
    key = key_of(
        "projections", plan.config.reductions, training.seed, [task.name for task in tasks]
    )
    fitted = work.recall(key, Fitted) or _fit(
        work, key, "projections", "Describing the sample", "write_vectors", tasks
    )
    return fitted, {unit: sample for unit, sample in sampled.items() if work.has(sample.name)}


def _fit(
    work: Workspace, key: str, what: str, title: str, method: str, tasks: list[Task]
) -> Fitted:
    work.trainer.warm_up()
    work.run(title, method, tasks)
    with step(f"Fitting {what}"):
        file = work.trainer.call(f"fit_{what}", [task.name for task in tasks])
    return work.remember(Fitted(key=key, file=file))
