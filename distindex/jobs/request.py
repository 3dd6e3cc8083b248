"""What the user asks of a build, and the settings and indexes that this names."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ..config import Config
from ..config_files import DEFAULT_PRESET, Overrides, changed, load_config
from ..errors import DistindexError
from ..features.weights import require_trust
from ..storage.files import Location
from .reuse import Donor, is_index


@dataclass(frozen=True)
class Request:
    sources: Sequence[Location]
    distractors: Sequence[Location]
    train: Sequence[Location]
    model: Location | None
    exclude: Location | None
    config: Location | None
    overrides: Overrides
    id_column: str | None
    keep_columns: Sequence[str]
    trust_code: bool

    def __post_init__(self) -> None:
        if not self.sources:
            raise DistindexError("Give at least one source of images.")
        if self.train and (self.donor or any(map(is_index, self.train))):
            raise DistindexError(
                "--train takes images and fits a new model, while --model, or an index as a "
                "source, brings its own. Give one or the other."
            )

    @cached_property
    def indexes(self) -> list[tuple[Donor, bool]]:
        """The indexes among the sources, and whether each is given as distractors."""
        roles = (self.sources, False), (self.distractors, True)
        return [
            (Donor.open(spec), distractor)
            for specs, distractor in roles
            for spec in specs
            if is_index(spec)
        ]

    @cached_property
    def donor(self) -> Donor | None:
        """Whose model to use instead of training."""
        return (
            Donor.open(self.model)
            if self.model
            else next((index for index, _ in self.indexes), None)
        )

    @cached_property
    def reading(self) -> Config:
        """Settings that are right for reading the sources, which may yet decide on the preset."""
        if self.config or self.donor:
            return self.settings(of_vectors=False)
        known = {
            key: value
            for key, value in self.overrides.items()
            if not key.startswith("channels.vector")
        }
        return load_config(DEFAULT_PRESET, known)

    def settings(self, of_vectors: bool) -> Config:
        if self.config or not self.donor:
            return load_config(
                self.config or ("vectors" if of_vectors else DEFAULT_PRESET), self.overrides
            )
        config = changed(self.donor.manifest.config, {"resources.device": "auto", **self.overrides})
        require_trust(config, self.trust_code)
        return config
