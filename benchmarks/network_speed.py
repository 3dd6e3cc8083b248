"""`distindex build` with a CNN, beside a plain and a well-batched PyTorch loop over its layers."""

import io
from collections import defaultdict

import timm
import torch
from build_speed import read_photos, steady_seconds
from hardware import compare, timed
from PIL import Image
from torch.nn.functional import conv2d
from torchvision.transforms.functional import to_tensor

from distindex.config_files import load_config
from distindex.features.batching import fastest_dtype
from distindex.features.weights import weights_file


def pooled_layers(network, maps):
    pooled = []
    for module in network.features:
        maps = module(maps)
        if isinstance(module, torch.nn.MaxPool2d):
            pooled.append(maps.mean((2, 3)))
    for layer in (network.pre_logits.fc1, network.pre_logits.fc2):
        maps = conv2d(maps, layer.weight, layer.bias).relu_()
        pooled.append(maps.mean((2, 3)))
    return torch.cat(pooled, 1).float().cpu()


@torch.inference_mode()
def loop(network, photos, device, dtype, batch):
    by_shape = defaultdict(list)
    for photo in photos:
        pixels = to_tensor(Image.open(io.BytesIO(photo)).convert("RGB"))
        by_shape[pixels.shape].append(pixels)
    layout = torch.channels_last if batch > 1 else torch.contiguous_format
    for images in by_shape.values():
        for start in range(0, len(images), batch):
            pooled_layers(
                network,
                torch.stack(images[start : start + batch]).to(device, dtype, memory_format=layout),
            )


def network_speed(folder, preset, images, long_side=500):
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.set_num_threads(1)
    photos, settings = read_photos(folder, long_side), load_config(preset).cnn
    ours = steady_seconds(
        photos, images, ["--config", preset, "--set", f"cnn.long_side={long_side}"]
    )
    network = (
        timm.create_model(settings.model, checkpoint_path=weights_file(settings)).eval().to(device)
    )
    some, rates = photos[: max(images // 4, 8)], {}
    for name, dtype, batch in (
        ("one at a time, float32", torch.float32, 1),
        (
            "batched, half precision, channels last",
            fastest_dtype(device),
            32 if device.type == "cuda" else 2,
        ),
    ):
        network.to(
            dtype, memory_format=torch.channels_last if batch > 1 else torch.contiguous_format
        )
        loop(network, some[:4], device, dtype, batch)
        rates[f"PyTorch, {name}"] = len(some) / timed(loop, network, some, device, dtype, batch)[0]
    compare(f"{preset}, {long_side} pixels, {device.type}", "images/s", 1 / ours, rates)
