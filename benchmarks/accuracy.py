"""Measures each preset on Holidays and UKBench images, through the Python API.

    python benchmarks/accuracy.py DATA [PRESET...]

DATA holds the folders holidays/, ukbench/ and photos/; photos/ is the training set.
"""

import argparse
import tempfile
from pathlib import Path

from hardware import describe_hardware

import distindex

PRESETS = ("fisher-full", "fisher-128", "fisher", "dinov2", "hybrid")
SELF_TRAINED = ("fisher", "hybrid")
FISHER_CHANNELS = ("hessian_affine", "hessian_laplace", "dense3")


def build_and_score(data, index, preset, settings=None, views=({},)):
    """mAP on Holidays and N-S on UKBench, for each of `views`: settings for the evaluation."""
    scores = []
    for truth, metric in (("holidays", "map"), ("ukbench", "ns_score")):
        # Overwriting keeps the model, so the training set is described once.
        distindex.build(
            data / truth, index, config=preset, set=settings, train=data / "photos", overwrite=True
        )
        scores.append(
            [getattr(distindex.evaluate(index, truth, set=view), metric) for view in views]
        )
    return list(zip(*scores, strict=True))


def only(channel):
    return {f"channels.{name}.weight": int(name == channel) for name in FISHER_CHANNELS}


def show(name, scores):
    print(f"{name:<44} mAP {scores[0]:.3f}   N-S {scores[1]:.3f}", flush=True)


def measure_preset(data, index, preset):
    channels = FISHER_CHANNELS if preset == "fisher-full" else ()
    fused, *alone = build_and_score(data, index, preset, views=[{}, *map(only, channels)])
    show(preset, fused)
    for channel, scores in zip(channels, alone, strict=True):
        show(f"  {channel} alone", scores)


def measure_dense_parts(data, index):
    settings = {
        "channels.hessian_affine": None,
        "channels.hessian_laplace": None,
        "channels.dense3.dims": 128,
    }
    for part in ("mean", "variance"):
        [scores] = build_and_score(
            data, index, "fisher-128", settings | {"fisher.dense_part": part}
        )
        show(f"  dense3 alone at 128-D, {part}", scores)


def measure_self_trained(data, index, preset):
    for count in (100, 400):
        images = sorted((data / "ukbench").iterdir())[:count]
        built = distindex.build(images, index, config=preset, overwrite=True)
        reduced = distindex.evaluate(index, "ukbench").ns_score
        whole = {f"channels.{name}.dims": None for name in built.dims}
        distindex.build(images, index, config=preset, set=whole, overwrite=True)
        unreduced = distindex.evaluate(index, "ukbench").ns_score
        print(
            f"{f'  trained on its own {count} UKBench images':<44} N-S {reduced:.3f}, unreduced "
            f"{unreduced:.3f}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("presets", nargs="*", default=PRESETS)
    args = parser.parse_args()
    print(describe_hardware())
    with tempfile.TemporaryDirectory() as index:
        for preset in args.presets:
            measure_preset(args.data, index, preset)
            if preset == "fisher-128":
                measure_dense_parts(args.data, index)
            if preset in SELF_TRAINED:
                measure_self_trained(args.data, index, preset)


if __name__ == "__main__":
    main()
