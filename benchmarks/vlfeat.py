"""VLFeat's Hessian-affine, Hessian-Laplace and dense RootSIFT Fisher vectors, through ctypes.

The settings match distindex's, and are VLFeat's fastest fair ones: no doubled first octave, no
exact smoothing during adaptation, and the flat window for dense SIFT. Needs libvlfeat-dev.
"""

import ctypes
import math
from ctypes import POINTER, c_double, c_float, c_int, c_size_t, c_void_p

import cv2
import numpy as np

HESSIAN, HESSIAN_LAPLACE = 2, 3
FLOAT, IMPROVED_FISHER = 1, 3
THRESHOLD = 28
RADIUS, EXTENT = 15, 7.5
SIDE = 2 * RADIUS + 1
DIMS = COMPONENTS = 64


class Frame(ctypes.Structure):
    _fields_ = tuple((name, c_float) for name in ("x", "y", "a11", "a12", "a21", "a22"))


class Feature(ctypes.Structure):
    _fields_ = (("frame", Frame), ("scores", c_float * 4))


class Dsift(ctypes.Structure):
    """The start of VlDsiftFilter, whose accessors are inline functions."""

    _fields_ = (
        ("size_steps_bounds", c_int * 8),
        ("geometry", c_int * 5),
        ("flat_window", c_int),
        ("window_size", c_double),
        ("frame_count", c_int),
        ("descriptor_size", c_int),
        ("frames", c_void_p),
        ("descriptors", POINTER(c_float)),
    )


_library = ctypes.CDLL("libvl.so.1")


def _function(name, result, *arguments):
    function = getattr(_library, f"vl_{name}")
    function.restype, function.argtypes = result, arguments
    return function


P, N, D = c_void_p, c_size_t, c_double
covdet_new = _function("covdet_new", P, c_int)
set_first_octave = _function("covdet_set_first_octave", None, P, N)
set_threshold = _function("covdet_set_peak_threshold", None, P, D)
put_image = _function("covdet_put_image", c_int, P, P, N, N)
detect = _function("covdet_detect", None, P)
adapt = _function("covdet_extract_affine_shape", None, P)
orient = _function("covdet_extract_orientations", None, P)
feature_count = _function("covdet_get_num_features", N, P)
features = _function("covdet_get_features", POINTER(Feature), P)
extract_patch = _function("covdet_extract_patch_for_frame", c_int, P, P, N, D, D, Frame)
covdet_delete = _function("covdet_delete", None, P)
polar_gradient = _function("imgradient_polar_f", None, P, P, N, N, P, N, N, N)
raw_descriptor = _function("sift_calc_raw_descriptor", None, P, P, P, c_int, c_int, D, D, D, D)
dsift_new = _function("dsift_new_basic", POINTER(Dsift), c_int, c_int, c_int, c_int)
dsift_process = _function("dsift_process", None, P, P)
dsift_delete = _function("dsift_delete", None, P)
fisher_encode = _function("fisher_encode", N, P, c_int, P, N, N, P, P, P, N, c_int)
_function("set_num_threads", None, N)(1)
_sift = _function("sift_new", P, c_int, c_int, c_int, c_int, c_int)(16, 16, 1, 3, 0)


def keypoint_sift(grey, method):
    detector = covdet_new(method)
    set_first_octave(detector, 0)
    set_threshold(detector, THRESHOLD)
    put_image(detector, grey.ctypes.data, grey.shape[1], grey.shape[0])
    detect(detector)
    if method == HESSIAN:
        adapt(detector)
    orient(detector)
    found, descriptors = features(detector), np.empty((feature_count(detector), 128), np.float32)
    buffers = np.empty(SIDE * SIDE, np.float32), np.empty(2 * SIDE * SIDE, np.float32)
    patch, polar, out = (array.ctypes.data for array in (*buffers, descriptors))
    for row in range(len(descriptors)):
        extract_patch(detector, patch, RADIUS, EXTENT, 1, found[row].frame)
        polar_gradient(polar, polar + 4, 2, 2 * SIDE, patch, SIDE, SIDE, SIDE)
        raw_descriptor(
            _sift, polar, out + 512 * row, SIDE, SIDE, RADIUS, RADIUS, RADIUS / EXTENT, 0
        )
    covdet_delete(detector)
    return descriptors


def dense_sift(grey):
    scales = []
    for scale in range(3):
        zoom = math.sqrt(0.5) ** scale
        plane = cv2.GaussianBlur(cv2.resize(grey, None, fx=zoom, fy=zoom), (0, 0), 0.87)
        dsift = dsift_new(plane.shape[1], plane.shape[0], 8, 6)
        dsift.contents.flat_window = 1
        dsift_process(dsift, plane.ctypes.data)
        shape = dsift.contents.frame_count, dsift.contents.descriptor_size
        scales.append(np.ctypeslib.as_array(dsift.contents.descriptors, shape).copy())
        dsift_delete(dsift)
    return np.concatenate(scales)


def root_sift(grey):
    """The descriptors of the three samplers, for a float32 image from 0 to 255."""
    samplers = keypoint_sift(grey, HESSIAN), keypoint_sift(grey, HESSIAN_LAPLACE), dense_sift(grey)
    return [np.sqrt(rows / (rows.sum(1, keepdims=True) + 1e-12)) for rows in samplers]


def fisher_vector(points, mixture):
    """`mixture` is scikit-learn's, fitted in float32."""
    vector = np.empty(2 * DIMS * COMPONENTS, np.float32)
    arrays = mixture.means_, mixture.covariances_, mixture.weights_, points
    held = [np.ascontiguousarray(array, np.float32) for array in arrays]
    means, *rest = (array.ctypes.data for array in held)
    fisher_encode(
        vector.ctypes.data, FLOAT, means, DIMS, COMPONENTS, *rest, len(points), IMPROVED_FISHER
    )
    return vector
