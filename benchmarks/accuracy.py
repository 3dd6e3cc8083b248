"""Measures each preset on Holidays, UKBench and Caltech images, through the Python API.

    python benchmarks/accuracy.py DATA [PRESET...]

DATA holds the folders holidays/, ukbench/, caltech10/ and photos/; photos/ is the training set.
"""

import argparse
import tempfile
from pathlib import Path

from hardware import describe_hardware

import distindex

FISHER_CHANNELS = ("hessian_affine", "hessian_laplace", "dense3")
LAYERS = ("conv1", "conv2", "conv3", "conv4", "conv5", "fc6", "fc7")


def alone(channels):
    return {
        f"  {kept} alone": {
            "set": {f"channels.{name}.weight": int(name == kept) for name in channels}
        }
        for kept in channels
    }


def reranked(*names):
    return {f"  --rerank {name}": {"rerank": name} for name in names}


def evaluate(index, truth, set=None, **options):
    return distindex.evaluate(
        index, truth, set={"evaluation.examples": 0, **(set or {})}, **options
    )


def show(name, text):
    print(f"{name:<42} {text}", flush=True)


def retrieve(data, index, preset, views=None, settings=None, title=None):
    """Print mAP on Holidays and N-S on UKBench, as built and with each of `views`' options."""
    views, scores = {title or preset: {}} | (views or {}), []
    for truth, metric in (("holidays", "map"), ("ukbench", "ns_score")):
        # Overwriting keeps the model, so the training set is described once.
        distindex.build(
            data / truth, index, config=preset, set=settings, train=data / "photos", overwrite=True
        )
        scores.append([getattr(evaluate(index, truth, **view), metric) for view in views.values()])
    for name, holidays, ukbench in zip(views, *scores, strict=True):
        show(name, f"mAP {holidays:.3f}   N-S {ukbench:.3f}")


def self_trained(data, index, preset):
    for count in (100, 400):
        images = sorted((data / "ukbench").iterdir())[:count]
        built = distindex.build(images, index, config=preset, overwrite=True)
        reduced = evaluate(index, "ukbench").ns_score
        whole = {f"channels.{name}.dims": None for name in built.dims}
        distindex.build(images, index, config=preset, set=whole, overwrite=True)
        unreduced = evaluate(index, "ukbench").ns_score
        show(
            f"  trained on its own {count} images", f"N-S {reduced:.3f}, unreduced {unreduced:.3f}"
        )


def fisher_full(data, index):
    retrieve(data, index, "fisher-full", alone(FISHER_CHANNELS))


def fisher_128(data, index):
    retrieve(data, index, "fisher-128")
    dense = {"channels": {"hessian_affine": None, "hessian_laplace": None, "dense3": {"dims": 128}}}
    for part in ("mean", "variance"):
        retrieve(
            data,
            index,
            "fisher-128",
            settings=dense | {"fisher.dense_part": part},
            title=f"  dense3 alone at 128-D, {part}",
        )


def fisher(data, index):
    retrieve(data, index, "fisher")
    self_trained(data, index, "fisher")


def hybrid(data, index):
    dinov2 = {"  dinov2 alone": alone(("dinov2", *FISHER_CHANNELS))["  dinov2 alone"]}
    retrieve(data, index, "hybrid", dinov2 | reranked("qe", "graph", "geometric"))
    self_trained(data, index, "hybrid")


def vgg16(data, index):
    views = (
        alone(LAYERS)
        | {"  concatenated": {"set": {"fusion.rule": "concatenation"}}}
        | reranked("graph")
    )
    retrieve(data, index, "vgg16", views, {"cnn.long_side": 448}, "vgg16, long side 448")
    report = distindex.classify(data / "caltech10", index.with_name("classes"), config="vgg16")
    show("  classify caltech10, 30 a class", f"accuracy {report.accuracy:.3f}")


MEASURES = {
    "hybrid": hybrid,
    "fisher": fisher,
    "fisher-128": fisher_128,
    "fisher-full": fisher_full,
    "vgg16": vgg16,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("presets", nargs="*", default=list(MEASURES))
    parser.add_argument("--keep", type=Path, help="a folder to keep the indexes in")
    args = parser.parse_args()
    print(describe_hardware())
    with tempfile.TemporaryDirectory() as scratch:
        for preset in args.presets:
            index = (args.keep or Path(scratch)) / preset
            if preset in MEASURES:
                MEASURES[preset](args.data, index)
            else:
                retrieve(args.data, index, preset)


if __name__ == "__main__":
    main()
