import pytest

from distindex.images.files import FileUnit, ImageFile
from distindex.training.sampling import MOST_UNITS, sample_units


def names_sampled(unit_count, images, seed):
    units = [
        FileUnit.of("s", "/", [ImageFile(f"{unit:04d}-{row}", ()) for row in range(1 + unit % 9)])
        for unit in range(unit_count)
    ]
    return [file.name for unit in sample_units(units, images, seed) for file in unit.files()]


@pytest.mark.parametrize(
    ("units", "images", "expected"), [(3, 100, 6), (90, 100, 100), (2000, 9000, 9000)]
)
def test_a_sample_has_its_size_and_no_repeats(units, images, expected):
    names = names_sampled(units, images, seed=0)
    assert len(names) == expected
    assert names == sorted(set(names))


def test_a_sample_is_seeded_and_spread_out():
    names = names_sampled(2000, 1000, seed=0)
    assert names == names_sampled(2000, 1000, seed=0) != names_sampled(2000, 1000, seed=1)
    units = {int(name[:4]) for name in names}
    assert 300 < len(units) <= MOST_UNITS
    assert {unit // 200 for unit in units} == set(range(10))
