import numpy as np
import pytest
import timm
import torch

from distindex import DistindexError
from distindex.config import Dinov2Settings
from distindex.features.dinov2 import Dinov2Extractor
from distindex.features.transformer import Transformer
from tests.helpers import CPU, photo


@pytest.fixture(scope="module")
def extractor(dinov2_weights):
    return Dinov2Extractor(Dinov2Settings(), dinov2_weights, CPU)


@torch.inference_mode()
def test_a_batch_of_mixed_shapes_matches_timm_one_image_at_a_time(extractor, dinov2_weights):
    photos = (
        photo("coffee"),
        photo("astronaut"),
        photo("chelsea"),
        photo("rocket").rotate(90, expand=True),
    )
    images = [extractor.prepare(np.asarray(one), 1) for one in photos]
    plain = timm.create_model(
        Dinov2Settings().model, checkpoint_path=dinov2_weights, dynamic_img_size=True
    ).eval()
    for image, found in zip(images, extractor.extract(images)["dinov2"], strict=True):
        inputs = torch.tensor((image / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).float()
        assert torch.cosine_similarity(plain(inputs.permute(2, 0, 1)[None]), found).item() > 0.999


def test_shapes_are_few_and_whole_patches(extractor):
    shapes = {
        extractor.prepare(np.zeros((height, 400, 3), np.uint8), 1).shape[:2]
        for height in range(200, 800, 7)
    }
    assert len(shapes) == 5
    assert extractor.prepare(np.zeros((1, 5000, 3), np.uint8), 1).shape == (14, 308, 3)


def test_a_file_that_is_not_the_weights_is_refused(tmp_path):
    (tmp_path / "weights.safetensors").write_text("<html>")
    with pytest.raises(DistindexError, match="does not hold the weights"):
        Dinov2Extractor(Dinov2Settings(), tmp_path / "weights.safetensors", CPU)


@pytest.mark.parametrize("model", ["vit_small_patch14_reg4_dinov2", "vit_giant_patch14_dinov2"])
def test_registers_and_gated_units_agree_with_timm(model):
    torch.manual_seed(0)
    network = timm.create_model(
        model, depth=2, embed_dim=192, num_heads=3, dynamic_img_size=True, init_values=0.5
    ).eval()
    for parameter in network.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    images = torch.randn(2, 3, 56, 84)
    with torch.inference_mode():
        torch.testing.assert_close(
            Transformer(network.state_dict(), CPU, torch.float32)(images),
            network(images),
            atol=1e-3,
            rtol=0,
        )
