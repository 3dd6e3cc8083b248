"""A quick extractor that fails on cue, and the small images that it describes."""

import os
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image

KILLS, HANGS = (255, 0, 0), (0, 0, 255)


def settings(**options):
    return {
        "channels": {"pixels": {"dims": 8}},
        "cnn": {"model": "tests.fragile:Fragile", "options": options},
    }


def write_images(folder, count, seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    for number, pixels in enumerate(
        np.random.default_rng(seed).integers(256, size=(count, 8, 8, 3), dtype=np.uint8)
    ):
        Image.fromarray(pixels).save(folder / f"{number:03d}.png")
    return folder


class Fragile:
    long_side = 8

    def __init__(self, settings, device):
        self.options = settings.options

    def prepare(self, pixels, share):
        if (pixels == KILLS).all():
            os._exit(1)
        if (pixels == HANGS).all():
            time.sleep(3600)
        return cv2.resize(pixels, (4, 4), interpolation=cv2.INTER_AREA).ravel() - 127.5

    def extract(self, images):
        if len(images) > int(os.environ.get("FRAGILE_MOST_IMAGES", 10**9)):
            raise torch.OutOfMemoryError("CUDA out of memory")
        if gate := self.options.get("gate"):  # announces this process, and waits to be let through
            Path(gate, str(os.getpid())).touch()
            while not Path(gate, "open").exists():
                time.sleep(0.02)
        return {"pixels": torch.tensor(np.stack(images))}
