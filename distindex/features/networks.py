"""Loads pretrained networks, and gives their layers' maps by channel name from one forward pass."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import MappingProxyType
from typing import Any
from unittest import mock

import timm
import torch
import torchvision
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import nn
from torch.nn.functional import adaptive_avg_pool2d, linear

from ..config import CnnSettings
from ..errors import DistindexError
from .checkpoints import naming, read_state
from .weights import TORCHVISION

Maps = Iterator[tuple[str, torch.Tensor]]


def load_timm(model: str, weights: Path, **options: Any) -> Any:
    with naming(model, weights), _all_weights_from_the_file():
        overlay = {"file": str(weights), "custom_load": False}
        return timm.create_model(
            model, pretrained=True, pretrained_cfg_overlay=overlay, num_classes=0, **options
        ).eval()


@contextmanager
def _all_weights_from_the_file() -> Iterator[None]:
    """Without a classifier, timm would accept a file that lacks any other layer too.

    None is drawn at random first, which takes over a second for VGG.
    """
    load = nn.Module.load_state_dict

    def load_all(network: nn.Module, *args: Any, **options: Any) -> Any:
        if missing := (result := load(network, *args, **options)).missing_keys:
            raise ValueError(f"it has no {missing[0]}")
        return result

    def leave_unset(values: torch.Tensor, *args: Any, **options: Any) -> torch.Tensor:
        return values.fill_(math.nan)

    with (
        mock.patch.object(nn.Module, "load_state_dict", load_all),
        mock.patch.multiple(torch.Tensor, uniform_=leave_unset, normal_=leave_unset),
    ):
        yield


def load_network(
    settings: CnnSettings, weights: Path, channels: Sequence[str]
) -> "Layers | Stages":
    """timm's VGGs and ResNets also take torchvision's weights. Only torchvision has AlexNet."""
    name = settings.model.removeprefix(TORCHVISION)
    if name == "alexnet":
        alexnet = torchvision.models.alexnet().eval()
        with naming(name, weights):
            alexnet.load_state_dict(read_state(weights))
        return Layers(
            alexnet.features,
            _RectifiedConvolution,
            alexnet.classifier[1],
            alexnet.classifier[4],
            channels,
        )
    network = load_timm(name, weights)
    if settings.has_layers:
        return Layers(
            network.features, nn.MaxPool2d, network.pre_logits.fc1, network.pre_logits.fc2, channels
        )
    return Stages(network, channels)


class _RectifiedConvolution(nn.Module):
    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        self.convolution = convolution

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        conv = self.convolution
        if not maps.is_cuda:
            return conv(maps).relu_()
        # On their own, the bias and the ReLU take a GPU as long as the convolution does.
        geometry: Any = conv.stride, conv.padding, conv.dilation, conv.groups
        return torch.cudnn_convolution_relu(maps, conv.weight, conv.bias, *geometry)


def _fused(features: nn.Sequential) -> nn.Sequential:
    modules: list[nn.Module] = []
    for module in features:
        if isinstance(module, nn.ReLU) and isinstance(modules[-1], nn.Conv2d):
            modules[-1] = _RectifiedConvolution(modules[-1])
        else:
            modules.append(module)
    return nn.Sequential(*modules)


class Layers(nn.Module):
    """conv1 to conv5, each up to a module of type `ending`, then fc6 and fc7 in each window."""

    pretrained_cfg: Mapping[str, Any] = MappingProxyType(
        {"mean": IMAGENET_DEFAULT_MEAN, "std": IMAGENET_DEFAULT_STD}
    )

    def __init__(
        self, features: nn.Sequential, ending: type, fc6: Any, fc7: Any, channels: Sequence[str]
    ) -> None:
        super().__init__()
        self.features, self._ending, self._last = _fused(features), ending, max(channels)
        width = [module.out_channels for module in features if isinstance(module, nn.Conv2d)][-1]
        self._side = math.isqrt(fc6.weight[0].numel() // width)
        self.fc6 = nn.ParameterList([fc6.weight.flatten(1), fc6.bias])
        self.fc7 = nn.ParameterList([fc7.weight.flatten(1), fc7.bias])

    def forward(self, images: torch.Tensor) -> Maps:
        for name, maps in self._all_layers(images):
            yield name, maps
            if name == self._last:
                return

    def _all_layers(self, maps: torch.Tensor) -> Maps:
        layer = 0
        for module in self.features:
            maps = module(maps)
            if isinstance(module, self._ending):
                layer += 1
                yield f"conv{layer}", maps
        if min(maps.shape[2:]) < self._side:  # stretched to fc6's window, as torchvision does
            maps = adaptive_avg_pool2d(
                maps, (max(maps.shape[2], self._side), max(maps.shape[3], self._side))
            )
        # As matrix products: a convolution would lay its 100 million weights out anew each time.
        windows = maps.unfold(2, self._side, 1).unfold(3, self._side, 1)
        maps = windows.permute(0, 2, 3, 1, 4, 5).flatten(3)
        for name, (weight, bias) in (("fc6", self.fc6), ("fc7", self.fc7)):
            maps = linear(maps, weight, bias).relu_()
            yield name, maps.permute(0, 3, 1, 2)


class Stages(nn.Module):
    """Any timm network: its feature maps as stage0, stage1, ..., and its pooled `embedding`."""

    def __init__(self, network: Any, channels: Sequence[str]) -> None:
        super().__init__()
        self.network, self.pretrained_cfg = network, network.pretrained_cfg
        self._wants_stages = list(channels) != ["embedding"]
        if self._wants_stages and not hasattr(network, "forward_intermediates"):
            raise DistindexError("This network has no stages in timm. Use the channel 'embedding'.")

    def forward(self, images: torch.Tensor) -> Maps:
        if self._wants_stages:
            last, stages = self.network.forward_intermediates(images)
            yield from ((f"stage{number}", maps) for number, maps in enumerate(stages))
        else:
            last = self.network.forward_features(images)
        yield "embedding", self.network.forward_head(last, pre_logits=True)[..., None, None]
