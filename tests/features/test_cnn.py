"""Wiring is checked against torchvision's own modules, with seeded random weights in a file."""

import numpy as np
import pytest
import timm
import torch
import torchvision
from torch.nn.functional import normalize

from distindex.config import CnnSettings
from distindex.errors import DistindexError
from distindex.features import batching, cnn
from distindex.features.cnn import CnnExtractor, pool
from distindex.features.networks import load_timm
from tests.helpers import CPU, needs_gpu, photo

LAYERS = ["conv1", "conv2", "conv3", "conv4", "conv5", "fc6", "fc7"]
PIXELS = np.asarray(photo("coffee"))


@pytest.fixture(autouse=True)
def full_precision(monkeypatch):
    for module in (batching, cnn):
        monkeypatch.setattr(module, "fastest_dtype", lambda device: torch.float32)
    with torch.no_grad():
        yield


def saved(network, tmp_path):
    torch.save(network.state_dict(), tmp_path / "weights.pth")
    return tmp_path / "weights.pth"


def torchvision_model(name):
    torch.manual_seed(0)
    return torchvision.models.get_model(name).eval()


def inputs_of(image):
    return (
        torch.tensor((image / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225))
        .float()
        .permute(2, 0, 1)[None]
    )


def extract(extractor, *images):
    return {
        name: normalize(rows)
        for name, rows in extractor.extract([extractor.prepare(one, 1) for one in images]).items()
    }


@pytest.mark.parametrize(
    ("name", "ends", "width"),
    [("vgg19", (5, 10, 19, 28, 37), 9664), ("alexnet", (2, 5, 8, 10, 12), 9344)],
)
def test_seven_layers_match_torchvision_and_fc_slides_over_larger_images(
    tmp_path, name, ends, width
):
    network = torchvision_model(name)
    settings = CnnSettings(model=f"torchvision/{name}", long_side=320)
    extractor = CnnExtractor(settings, LAYERS, saved(network, tmp_path), CPU)
    image = np.asarray(photo("astronaut").resize((320, 256)))
    found = extract(extractor, image)

    expected = [network.features[:end](inputs_of(image)).mean((2, 3)) for end in ends]
    maps, side = network.features(inputs_of(image)), network.avgpool.output_size[0]
    windows = torch.nn.functional.unfold(maps, side)[0].T
    assert len(windows) > 1
    fc_ends = [
        number + 1
        for number, module in enumerate(network.classifier)
        if isinstance(module, torch.nn.ReLU)
    ]
    expected += [network.classifier[:end](windows).mean(0, keepdim=True) for end in fc_ends]
    for layer, vector in zip(LAYERS, expected, strict=True):
        np.testing.assert_allclose(found[layer], normalize(vector.sqrt()), atol=1e-3)
    assert sum(rows.shape[1] for rows in found.values()) == width
    assert all(
        rows.isfinite().all() for rows in extract(extractor, PIXELS[:1], PIXELS[:2, :2]).values()
    )


@needs_gpu
@pytest.mark.parametrize("name", ["vgg11", "alexnet"])
def test_the_gpus_fused_layers_agree_with_the_cpu(tmp_path, monkeypatch, name):
    arguments = (
        CnnSettings(model=f"torchvision/{name}", long_side=320),
        LAYERS,
        saved(torchvision_model(name), tmp_path),
    )
    expected = extract(CnnExtractor(*arguments, CPU), PIXELS)
    monkeypatch.undo()
    for layer, found in extract(CnnExtractor(*arguments, torch.device("cuda")), PIXELS).items():
        assert (found.cpu() * expected[layer]).sum() > 0.999


@pytest.fixture
def resnet(tmp_path):
    network = torchvision_model("resnet18")
    weights = saved(network, tmp_path)

    def extractor(device=CPU, **settings):
        return CnnExtractor(
            CnnSettings(model="resnet18", **settings), ["stage2", "stage4"], weights, device
        )

    return network, extractor


def test_resnet_stages_without_pooling_at_a_fixed_size(resnet):
    network, extractor = resnet
    image = np.asarray(photo("astronaut", 96))
    found = extract(extractor(pooling="none", input_size=96, square_root=False), image)
    for name, end in (("stage2", 6), ("stage4", 8)):
        expected = torch.nn.Sequential(*network.children())[:end](inputs_of(image))
        np.testing.assert_allclose(found[name], normalize(expected.flatten(1)), atol=1e-4)


def test_scales_are_averaged_and_a_box_keeps_its_scale(resnet):
    _, extractor = resnet
    both = extractor(long_side=256, scales=(1, 0.5), square_root=False)
    assert [one.shape[:2] for one in both.prepare(PIXELS, 1)] == [(176, 256), (80, 128)]
    assert both.prepare(PIXELS[:160, :160], 0.5)[0].shape[:2] == (128, 128)
    single = [
        extract(extractor(long_side=side, square_root=False), PIXELS)["stage4"]
        for side in (256, 128)
    ]
    np.testing.assert_allclose(extract(both, PIXELS)["stage4"], normalize(sum(single)), atol=1e-5)


@pytest.mark.parametrize(
    "device", [CPU, pytest.param(torch.device("cuda"), marks=needs_gpu, id="gpu")]
)
def test_a_mixed_batch_in_reduced_precision_gives_each_images_own_vector(
    resnet, monkeypatch, device
):
    _, extractor = resnet
    images = [PIXELS, PIXELS[:, :150], PIXELS[::-1], PIXELS[:100], PIXELS[:, ::-1]]
    exact = torch.cat([extract(extractor(long_side=200), one.copy())["stage4"] for one in images])
    monkeypatch.undo()
    found = extract(extractor(device, long_side=200), *(one.copy() for one in images))[
        "stage4"
    ].cpu()
    assert (found * exact).sum(1).min() > 0.999
    assert (found @ exact.T).argmax(1).tolist() == list(range(5))


def test_a_transformer_gives_its_embedding_at_its_own_size(tmp_path):
    network = timm.create_model("test_vit", num_classes=0).eval()
    settings = CnnSettings(model="test_vit", long_side=500, square_root=False)
    extractor = CnnExtractor(settings, ["embedding"], saved(network, tmp_path), CPU)
    [image] = extractor.prepare(PIXELS, 1)
    expected = network(torch.tensor(image / 127.5 - 1).float().permute(2, 0, 1)[None])
    np.testing.assert_allclose(
        extract(extractor, PIXELS)["embedding"], normalize(expected), atol=1e-4
    )


@pytest.mark.parametrize(
    ("pooling", "expected"), [("average", 1.5), ("max", 3), ("gem", 9 ** (1 / 3))]
)
def test_pooling(pooling, expected):
    assert pool(
        torch.arange(4.0).view(1, 1, 2, 2), CnnSettings(pooling=pooling)
    ).item() == pytest.approx(expected)


@pytest.mark.parametrize("name", ["layer3.0.conv2.weight", "layer4.1.bn2.running_var"])
def test_a_file_that_lacks_a_layer_is_refused_and_not_made_up(tmp_path, name):
    state = timm.create_model("resnet18").state_dict()
    del state[name]
    torch.save(state, tmp_path / "part.pth")
    with pytest.raises(DistindexError, match=f"it has no {name}"):
        load_timm("resnet18", tmp_path / "part.pth")
