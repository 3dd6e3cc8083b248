"""FAISS trains, encodes and stores an `IVF,SQ8` index. Our own scan of its lists is faster."""

import faiss
import numpy as np
from faiss.contrib.ivf_tools import add_preassigned

from .byte_scan import ByteLists
from .tiles import STEP


def has_byte_lists(index: faiss.Index) -> bool:
    return (
        isinstance(index, faiss.IndexIVFScalarQuantizer)
        and isinstance(faiss.downcast_index(index.quantizer), faiss.IndexFlat)
        and index.sq.qtype == faiss.ScalarQuantizer.QT_8bit
        and index.by_residual
        and index.d >= STEP
    )


def byte_lists(index: faiss.Index, labels: np.ndarray) -> ByteLists:
    """`labels` has one for each row, in the order they were added. The codes are not copied."""
    lists = index.invlists
    sizes = [lists.list_size(number) for number in range(index.nlist)]
    pointers, numbers = np.zeros(index.nlist, np.int64), [np.empty(0, np.int64)]
    for number in np.flatnonzero(sizes).tolist():
        pointers[number] = int(lists.get_codes(number))
        numbers.append(faiss.rev_swig_ptr(lists.get_ids(number), sizes[number]))
    least, span = faiss.vector_to_array(index.sq.trained).reshape(2, -1)
    return ByteLists(
        centres=index.quantizer.reconstruct_n(),
        origin=least + span / 510,  # a code stands for the middle of its interval
        spacing=span / 255,
        pointers=pointers,
        starts=np.cumsum([0, *sizes]),
        labels=labels[np.concatenate(numbers)],
    )


def add_to_byte_lists(index: faiss.Index, values: np.ndarray) -> None:
    """As `index.add`, but the nearest centre is found from the centres' own one-byte codes."""
    centres = index.quantizer.reconstruct_n()
    least, spacing = centres.min(0), np.maximum(np.ptp(centres, axis=0) / 255, 1e-12)
    codes = np.rint((centres - least) / spacing).astype(np.uint8)
    as_one_list = ByteLists(
        centres=np.zeros_like(centres[:1]),
        origin=least,
        spacing=spacing,
        pointers=np.array([codes.ctypes.data]),
        starts=np.array([0, len(codes)]),
        labels=np.arange(len(codes)),
    )
    _, nearest = as_one_list.top(values, 1, 1, faiss.omp_get_max_threads())
    add_preassigned(index, values, nearest[:, 0])
