"""Typed, frozen settings. `config_files` reads them from presets, files and overrides."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    field_validator,
    model_validator,
)

SAMPLERS = (
    "hessian_affine",
    "hessian_laplace",
    "harris_affine",
    "harris_laplace",
    "dense1",
    "dense2",
    "dense3",
)
VECTOR = "vector"  # the one channel of precomputed vectors
LAYERS = r"conv[1-5]|fc[67]"  # of VGG and AlexNet
STAGES = r"stage\d+|embedding"  # of other timm networks
FisherPart = Literal["mean", "variance", "both"]
# Workers, and later searches, have other working folders.
AbsolutePath = Annotated[str, AfterValidator(lambda path: str(Path(path).expanduser().absolute()))]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class ImageSettings(Frozen):
    column: str | None = None  # of image bytes in Parquet, where more than one could be
    exif: bool = True
    max_pixels: int = Field(default=150_000_000, ge=1, le=178_000_000)  # Pillow's own limit


class FisherSettings(Frozen):
    # 1,000 rather than 1,024, so that 12-megapixel JPEGs decode at a quarter of their size.
    max_side: int = Field(default=1000, ge=32, le=4096)
    hessian_threshold: float = Field(default=28, ge=0.01)
    harris_threshold: float = Field(default=10, ge=0.01)
    max_keypoints: int = Field(default=3000, ge=1)
    upright: bool = False
    descriptor_dims: int = Field(default=64, ge=1, le=128)
    components: int = Field(default=64, ge=1, le=4096)
    detector_part: FisherPart = "mean"
    dense_part: FisherPart = "variance"


class Dinov2Settings(Frozen):
    model: str = Field(default="vit_small_patch14_dinov2.lvd142m", pattern=r"^vit_\w+_dinov2\.\w+$")
    weights: AbsolutePath | None = None  # a file, in place of the hub's
    long_side: int = Field(default=308, ge=14, le=2044, multiple_of=14)


class CnnSettings(Frozen):
    # A timm name, torchvision/NAME, or package.module:factory.
    model: str = Field(default="vgg16.tv_in1k", pattern=r"^((torchvision/)?[\w.-]+|[\w.]+:[\w.]+)$")
    weights: AbsolutePath | None = None
    options: dict[str, JsonValue] = {}  # for a factory
    pooling: Literal["average", "max", "gem", "none"] = "average"
    gem_power: float = Field(default=3, ge=1, le=10)
    square_root: bool = True
    long_side: int | None = Field(default=None, ge=64, le=2048)  # None takes it from the collection
    scales: tuple[Annotated[float, Field(gt=0, le=2)], ...] = Field(default=(1,), min_length=1)
    input_size: int | None = Field(default=None, ge=64, le=1024)  # a square, in place of the scales

    @model_validator(mode="after")
    def _need_a_size_without_pooling(self) -> Self:
        if self.pooling == "none" and not self.input_size:
            raise ValueError("pooling 'none' needs a fixed cnn.input_size, such as 224")
        return self

    @property
    def is_factory(self) -> bool:
        return ":" in self.model

    @property
    def has_layers(self) -> bool:
        return bool(re.match(r"(torchvision/)?(vgg|alexnet)", self.model)) and not self.is_factory


class ChannelSettings(Frozen):
    dims: int | None = Field(default=None, ge=1)  # None keeps the channel as it was extracted
    whitening: float = Field(default=0.5, ge=0, le=1)
    weight: float = Field(default=1, ge=0)


class TrainingSettings(Frozen):
    seed: int = Field(default=0, ge=0)
    images: int = Field(default=16_384, ge=1)
    vocabulary_images: int = Field(default=256, ge=1)
    descriptors: int = Field(default=131_072, ge=1)


class FusionSettings(Frozen):
    rule: Literal["concatenation", "adaptive"] = "concatenation"


class IndexSettings(Frozen):
    factory: str = Field(default="auto", min_length=1)
    recall: float = Field(default=0.99, gt=0, lt=1)
    memory_gb: float | None = Field(default=None, gt=0)  # None asks the cluster


class VectorSettings(Frozen):
    dims: int | None = Field(default=None, ge=1)  # None takes it from the sources


class QeSettings(Frozen):
    neighbours: int = Field(default=2, ge=1, le=1000)
    alpha: float = Field(default=3, ge=0)


class GraphSettings(Frozen):
    neighbours: int = Field(default=4, ge=2, le=50)  # an image counts as one of its own
    layers: int = Field(default=2, ge=1, le=5)
    decay: float = Field(default=0.8, gt=0, le=1)
    ranking: Literal["density", "pagerank"] = "density"


class GeometricSettings(Frozen):
    shortlist: int = Field(default=30, ge=1, le=1000)
    keypoints: int = Field(default=800, ge=3, le=10_000)


class EvaluationSettings(Frozen):
    copies: int = Field(default=500, ge=1)
    queries: int | None = Field(default=None, ge=1)  # the size of a sample; None takes all that fit
    scoring: Literal["exhaustive", "index"] = "exhaustive"
    examples: int = Field(default=5, ge=0, le=100)  # best and worst queries shown with thumbnails
    seed: int = Field(default=0, ge=0)


class ClassificationSettings(Frozen):
    train_per_class: int = Field(default=30, ge=1)
    splits: int = Field(default=10, ge=1)
    seed: int = Field(default=0, ge=0)
    c: float = Field(default=10, gt=0)  # the SVM's cost of errors


class ResourceSettings(Frozen):
    # One process cannot feed a fast GPU. Fewer start where the node has under two cores for each.
    extractors_per_gpu: int = Field(default=4, ge=1, le=16)
    device: Literal["auto", "cpu", "gpu"] = "auto"
    shards_on_gpus: bool = True
    wait_seconds: float = Field(default=900, gt=0)  # for a node to start or to come free
    hang_seconds: float = Field(default=120, gt=0)  # the least time before an image counts as hung


class Config(Frozen):
    channels: dict[Annotated[str, Field(pattern=r"^\w+$")], ChannelSettings]
    images: ImageSettings = ImageSettings()
    fisher: FisherSettings = FisherSettings()
    dinov2: Dinov2Settings = Dinov2Settings()
    cnn: CnnSettings = CnnSettings()
    training: TrainingSettings = TrainingSettings()
    fusion: FusionSettings = FusionSettings()
    index: IndexSettings = IndexSettings()
    vectors: VectorSettings = VectorSettings()
    qe: QeSettings = QeSettings()
    graph: GraphSettings = GraphSettings()
    geometric: GeometricSettings = GeometricSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    classification: ClassificationSettings = ClassificationSettings()
    resources: ResourceSettings = ResourceSettings()

    @field_validator("channels", mode="before")
    @classmethod
    def _drop_null_channels(cls, channels: Any) -> Any:
        """Null takes a channel out of a preset. A misspelt one stays, to be refused."""
        known = re.compile("|".join([*SAMPLERS, "dinov2", VECTOR, LAYERS, STAGES]))
        if not isinstance(channels, dict):
            return channels
        return {
            name: one
            for name, one in channels.items()
            if one is not None or not known.fullmatch(str(name))
        }

    @model_validator(mode="after")
    def _check_channels(self) -> Self:
        if not any(channel.weight for channel in self.channels.values()):
            raise ValueError("at least one channel needs a weight above 0")
        pattern, names = (
            (LAYERS, "conv1 to conv5, fc6, fc7")
            if self.cnn.has_layers
            else (STAGES, "stage0, stage1, ..., embedding")
        )
        for name in self.cnn_channels:
            if not (self.cnn.is_factory or re.fullmatch(pattern, name)):
                raise ValueError(
                    f"there is no channel {name}; there are {', '.join(SAMPLERS)}, dinov2, and for "
                    f"{self.cnn.model}: {names}"
                )
        return self

    @property
    def samplers(self) -> list[str]:
        return [sampler for sampler in SAMPLERS if sampler in self.channels]

    @property
    def cnn_channels(self) -> list[str]:
        return [] if self.of_vectors else sorted(self.channels.keys() - {*SAMPLERS, "dinov2"})

    @property
    def of_vectors(self) -> bool:
        """Whether the sources hold precomputed vectors, and no images."""
        return list(self.channels) == [VECTOR] and not self.cnn.is_factory

    @property
    def networks(self) -> dict[str, Dinov2Settings | CnnSettings]:
        """The networks in use, by the name of their section."""
        used = {"dinov2": "dinov2" in self.channels, "cnn": self.cnn_channels}
        return {section: getattr(self, section) for section in used if used[section]}

    @property
    def weights(self) -> dict[str, float]:
        """The channels that count in a score, with weights that add up to 1."""
        channels = sorted(self.channels.items())
        total = sum(channel.weight for _, channel in channels)
        return {name: channel.weight / total for name, channel in channels if channel.weight}

    @property
    def spaces(self) -> list[dict[str, float]]:
        """What a search ranks by, and so what gets a FAISS index."""
        adaptive = self.fusion.rule == "adaptive"
        return [{name: 1} for name in self.weights] if adaptive else [self.weights]

    @property
    def reductions(self) -> dict[str, tuple[int, float]]:
        """The dimensions and whitening of each channel that is reduced."""
        channels = sorted(self.channels.items())
        return {
            name: (channel.dims, channel.whitening) for name, channel in channels if channel.dims
        }

    @property
    def extraction(self) -> dict[str, Any]:
        """All that decides an image's unreduced vectors, besides the image and the model."""
        networks = {
            name: one.model_dump(exclude={"weights"}) for name, one in self.networks.items()
        }
        fisher = {"fisher": self.fisher.model_dump()} if self.samplers else {}
        return {
            "channels": sorted(self.channels),
            "images": {"exif": self.images.exif},
            **fisher,
            **networks,
            **({"vectors": self.vectors.dims} if self.of_vectors else {}),
        }

    def fisher_part(self, sampler: str) -> FisherPart:
        return self.fisher.dense_part if sampler.startswith("dense") else self.fisher.detector_part
