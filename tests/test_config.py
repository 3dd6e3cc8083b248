import pytest

from distindex import DistindexError
from distindex.config_files import PRESETS, for_queries, load_config, parse_overrides


def test_presets_have_their_documented_sizes():
    sizes = {
        name: sum(dims for dims, _ in load_config(name).reductions.values()) for name in PRESETS
    }
    assert (
        sizes.items() >= {"dinov2": 384, "fisher": 1536, "fisher-128": 128, "hybrid": 897}.items()
    )
    assert sizes["fisher-full"] == sizes["vgg16"] == sizes["vgg19"] == sizes["alexnet"] == 0
    assert load_config("hybrid").weights["dinov2"] == 0.5


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_extends_a_preset_and_overrides_win(tmp_path, encoding):
    text = "extends: fisher\r\nfisher: {upright: true, components: 32}\r\nchannels: {dense3: null}"
    (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
    config = load_config(
        tmp_path / "mine.yaml",
        parse_overrides(["fisher.components=8", "channels.hessian_affine.dims=null"]),
    )
    assert (config.fisher.upright, config.fisher.components) == (True, 8)
    assert config.samplers == ["hessian_affine", "hessian_laplace"]
    assert list(config.reductions) == ["hessian_laplace"]


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("fisher.componants=8", "no setting fisher.componants"),
        ("fisher.components=0", "fisher.components"),
        ("channels.dense4=null", "dense4"),
        ("channels.dinov2.weight=0", "weight above 0"),
        ("channels.dinov2.weight=.nan", "finite"),
        ("channels.conv6={}", "no channel conv6"),
        ("cnn.pooling=none", "input_size"),
        ("fisher.upright", "KEY=VALUE"),
    ],
)
def test_mistakes_are_named(assignment, message):
    with pytest.raises(DistindexError, match=message):
        load_config("dinov2", parse_overrides([assignment]))


def test_bad_files_are_named(tmp_path):
    with pytest.raises(DistindexError, match="neither a file nor a preset"):
        load_config("fischer")
    (tmp_path / "loop.yaml").write_text("extends: loop.yaml")
    with pytest.raises(DistindexError, match="extends itself"):
        load_config(tmp_path / "loop.yaml")


def test_a_built_index_takes_only_settings_that_keep_its_vectors():
    config = load_config("fisher")
    assert for_queries(config, {"channels.dense3.weight": 2}).weights["dense3"] == 0.5
    with pytest.raises(DistindexError, match="already built"):
        for_queries(config, {"fisher.upright": True})
    with pytest.raises(DistindexError, match="only these channels"):
        for_queries(config, {"channels.dinov2.weight": 1})
