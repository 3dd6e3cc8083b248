"""The arguments and options that several commands take."""

from typing import Annotated, Any

from typer import Argument, Option

from ..config_files import PRESETS, parse_overrides

CONFIG_HELP = f"A YAML file or a preset: {', '.join(PRESETS)}."
SOURCE_HELP = (
    "Folders, images, Parquet, tars, .npy vectors, globs or indexes; NAME=SOURCE names one."
)

Uri = Annotated[str, Argument(metavar="INDEX", help="The index's folder or s3:// URI.")]
Sources = Annotated[list[str], Argument(metavar="SOURCE...", help=SOURCE_HELP)]
Distractors = Annotated[
    list[str] | None,
    Option(metavar="SOURCE", help="Images to index that ground truth never names."),
]
IdColumn = Annotated[str | None, Option(help="The Parquet column that names images.")]
KeepColumns = Annotated[
    list[str] | None,
    Option("--keep-column", metavar="NAME", help="A column to keep with each image."),
]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting.")]
Workers = Annotated[
    int | None,
    Option(help="GPUs to use, or cores if there is no GPU: a cap, and a request to an autoscaler."),
]
Address = Annotated[
    str | None, Option(help="A Ray cluster to join. Default: RAY_ADDRESS, else a private Ray.")
]
Rerank = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="qe, graph or geometric. Repeat it to chain them."),
]
TrustCode = Annotated[
    bool, Option("--trust-code", help="Run the extractor code that an index names.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def computing(
    overrides: list[str] | None, workers: int | None, address: str | None
) -> dict[str, Any]:
    """The keyword arguments of every call that computes."""
    return {"set": parse_overrides(overrides or ()), "workers": workers, "address": address}
