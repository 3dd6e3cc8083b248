"""Fisher vectors through `distindex build`, beside VLFeat on a CPU core and kornia on a GPU."""

import time

import cv2
import numpy as np
import torch
from build_speed import read_photos, steady_seconds
from hardware import compare, timed

PEER_IMAGES = 50


def grey(photo):
    return cv2.imdecode(np.frombuffer(photo, np.uint8), cv2.IMREAD_GRAYSCALE).astype(np.float32)


def vlfeat_rates(photos):
    import vlfeat
    from sklearn.decomposition import PCA
    from sklearn.mixture import GaussianMixture

    cv2.setNumThreads(0)
    sample = np.concatenate(
        [rows[::4] for photo in photos[:5] for rows in vlfeat.root_sift(grey(photo))]
    )
    pca = PCA(vlfeat.DIMS).fit(sample)
    mixture = GaussianMixture(vlfeat.COMPONENTS, covariance_type="diag").fit(pca.transform(sample))
    describing, counts, started = 0, [], time.perf_counter()
    for photo in photos:
        seconds, samplers = timed(vlfeat.root_sift, grey(photo))
        describing += seconds
        counts.append(sum(map(len, samplers)))
        for rows in samplers:
            vlfeat.fisher_vector((rows - pca.mean_) @ pca.components_.T, mixture)
    return {
        f"VLFeat, {np.mean(counts):,.0f} descriptors an image alone": len(photos) / describing,
        "VLFeat, with decoding and Fisher encoding": len(photos) / (time.perf_counter() - started),
    }


@torch.inference_mode()
def kornia_rates(photos, device, batch=32, keypoints=1000):
    """Hessian-affine descriptors alone, from pixels of one size that are already on the device."""
    from kornia import feature

    detector = feature.ScaleSpaceDetector(
        keypoints,
        resp_module=feature.BlobHessian(),
        aff_module=feature.LAFAffineShapeEstimator(19),
        ori_module=feature.LAFOrienter(19),
    )
    describe = feature.LocalFeature(
        detector, feature.LAFDescriptor(feature.SIFTDescriptor(32, rootsift=True), 32)
    ).to(device)
    pixels = np.stack([cv2.resize(grey(photo), (500, 375)) / 255 for photo in photos[:batch]])
    images = torch.tensor(pixels[:, None], device=device)
    seconds = min(timed(lambda: describe(images)[2].sum().item())[0] for _ in range(4))
    return {"kornia, Hessian-affine descriptors alone": len(images) / seconds}


def local_speed(folder, images):
    gpu = torch.cuda.is_available()
    photos = read_photos(folder, 500 if gpu else None)
    ours = steady_seconds(photos, images, ["--config", "fisher"])
    peers = kornia_rates(photos, "cuda") if gpu else vlfeat_rates(photos[:PEER_IMAGES])
    compare(f"fisher, {'GPU' if gpu else 'one core'}", "images/s", 1 / ours, peers)
