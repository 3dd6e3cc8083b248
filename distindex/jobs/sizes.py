"""Upper estimates of vector sizes, from the settings alone."""

from ..config import Config

WIDEST_POOLED = 4096
NARROWEST_DINOV2, WIDEST_DINOV2 = 384, 1536
ROW_BYTES = 200  # id, location and hash


def unreduced_width(config: Config, channel: str) -> int:
    if config.vectors.dims and config.of_vectors:
        return config.vectors.dims
    if channel in config.samplers:
        parts = 2 if config.fisher_part(channel) == "both" else 1
        return parts * config.fisher.components * config.fisher.descriptor_dims
    if channel == "dinov2":
        return WIDEST_DINOV2
    number = int("".join(filter(str.isdecimal, channel)) or 0)
    if config.cnn.pooling == "none" and not channel.startswith("fc"):
        return ((config.cnn.input_size or 0) ** 2 * 32) >> max(number, 1)  # as in VGG and ResNets
    return min(64 << number, 512) if channel.startswith("conv") else WIDEST_POOLED


def known_dims(config: Config, channel: str) -> int:
    """A channel's stored dimensions, or 0 where only its network can tell."""
    width, dims = unreduced_width(config, channel), config.channels[channel].dims
    if config.of_vectors or channel in config.samplers:
        return min(dims or width, width)
    return dims if dims and channel == "dinov2" and dims <= NARROWEST_DINOV2 else 0


def stored_dims(config: Config) -> int:
    widths = {name: unreduced_width(config, name) for name in config.channels}
    return sum(
        min(channel.dims or widths[name], widths[name]) for name, channel in config.channels.items()
    )
