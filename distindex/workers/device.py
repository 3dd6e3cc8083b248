"""Sets torch up for the process of one worker."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def use_device(gpu: bool, threads: int) -> torch.device:
    """`gpu` says whether the scheduler gave this process one; torch sees others' GPUs as well."""
    torch.set_num_threads(threads)
    return torch.device("cuda:0" if gpu and torch.cuda.is_available() else "cpu")


@contextmanager
def at_least(threads: int) -> Iterator[None]:
    usual = torch.get_num_threads()
    torch.set_num_threads(max(threads, usual))
    try:
        yield
    finally:
        torch.set_num_threads(usual)
