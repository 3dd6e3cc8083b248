"""Typed, frozen settings. `config_files` reads them from presets, files and overrides."""

from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, field_validator

Sampler = Literal["hessian_affine", "hessian_laplace", "dense3"]
SAMPLERS: tuple[str, ...] = get_args(Sampler)
Channel = Literal[Sampler, "dinov2"]
FisherPart = Literal["mean", "variance", "both"]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class ImageSettings(Frozen):
    column: str | None = None  # of image bytes in Parquet, where more than one could be
    exif: bool = True
    max_pixels: int = Field(default=150_000_000, ge=1, le=178_000_000)  # Pillow's own limit


class FisherSettings(Frozen):
    # 1,000 rather than 1,024, so that 12-megapixel JPEGs decode at a quarter of their size.
    max_side: int = Field(default=1000, ge=32, le=4096)
    threshold: float = Field(default=28, ge=0.01)
    max_keypoints: int = Field(default=3000, ge=1)
    upright: bool = False
    descriptor_dims: int = Field(default=64, ge=1, le=128)
    components: int = Field(default=64, ge=1, le=4096)
    detector_part: FisherPart = "mean"
    dense_part: FisherPart = "variance"


class Dinov2Settings(Frozen):
    model: str = Field(default="vit_small_patch14_dinov2.lvd142m", pattern=r"^vit_\w+_dinov2\.\w+$")
    weights: str | None = None  # a file, in place of the hub's
    long_side: int = Field(default=308, ge=14, le=2044, multiple_of=14)

    @field_validator("weights")
    @classmethod
    def _absolute(cls, weights: str | None) -> str | None:
        """Workers, and later searches, have other working folders."""
        return weights and str(Path(weights).expanduser().absolute())


class ChannelSettings(Frozen):
    dims: int | None = Field(default=None, ge=1)  # None keeps the channel as it was extracted
    whitening: float = Field(default=0.5, ge=0, le=1)
    weight: float = Field(default=1, ge=0)


class TrainingSettings(Frozen):
    seed: int = Field(default=0, ge=0)
    images: int = Field(default=16_384, ge=1)
    vocabulary_images: int = Field(default=256, ge=1)
    descriptors: int = Field(default=131_072, ge=1)


class EvaluationSettings(Frozen):
    copies: int = Field(default=500, ge=1)
    seed: int = Field(default=0, ge=0)


class ResourceSettings(Frozen):
    # One process cannot feed a fast GPU. Fewer start where the node has under two cores for each.
    extractors_per_gpu: int = Field(default=4, ge=1, le=16)


class Config(Frozen):
    channels: dict[Channel, ChannelSettings]
    images: ImageSettings = ImageSettings()
    fisher: FisherSettings = FisherSettings()
    dinov2: Dinov2Settings = Dinov2Settings()
    training: TrainingSettings = TrainingSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    resources: ResourceSettings = ResourceSettings()

    @field_validator("channels", mode="before")
    @classmethod
    def _drop_null_channels(cls, channels: Any) -> Any:
        """Null takes a channel out of a preset. A misspelt one stays, to be refused."""
        if not isinstance(channels, dict):
            return channels
        return {
            name: value
            for name, value in channels.items()
            if value is not None or name not in get_args(Channel)
        }

    @field_validator("channels")
    @classmethod
    def _need_a_weight(cls, channels: dict[str, ChannelSettings]) -> dict[str, ChannelSettings]:
        if not any(channel.weight for channel in channels.values()):
            raise ValueError("at least one channel needs a weight above 0")
        return channels

    @property
    def samplers(self) -> list[str]:
        return [sampler for sampler in SAMPLERS if sampler in self.channels]

    @property
    def fused_space(self) -> dict[str, float]:
        """The channels that count in a score, with weights that add up to 1."""
        total = sum(channel.weight for channel in self.channels.values())
        channels = sorted(self.channels.items())
        return {name: channel.weight / total for name, channel in channels if channel.weight}

    @property
    def reductions(self) -> dict[str, tuple[int, float]]:
        """The dimensions and whitening of each channel that is reduced."""
        channels = sorted(self.channels.items())
        return {
            name: (channel.dims, channel.whitening) for name, channel in channels if channel.dims
        }

    def fisher_part(self, sampler: str) -> FisherPart:
        return self.fisher.dense_part if sampler.startswith("dense") else self.fisher.detector_part
