import msgspec
import numpy as np
import pytest

from bevlens.metrics import InputError, Subset


@pytest.mark.parametrize("classes", [["bus", "car"], {"car", "bus"}, np.array(["bus", "car"]), iter(["bus", "car"])])
def test_any_collection_of_names_gives_the_same_hashable_subset(classes):
    subset = Subset(classes=classes, range_m=np.array([0, 30]), sector_deg=[-35, 35])
    assert {subset} == {Subset(classes=("bus", "car"), range_m=(0, 30), sector_deg=(-35, 35))}


def test_one_name_is_not_split_into_letters_and_numbers_name_frames():
    assert Subset(classes="car").keeps_classes(["car", "c"]).tolist() == [True, False]
    assert Subset(frames=np.arange(2)).frames == ("0", "1")
    assert not Subset(classes=[])


@pytest.mark.parametrize("range_m", [30, "03", (1, 2, 3), ("near", "far"), (30, 0)])
def test_a_range_that_is_not_two_rising_numbers_is_refused(range_m):
    with pytest.raises(InputError, match="range"):
        Subset(range_m=range_m)


@pytest.mark.parametrize("saved", [{"classes": [1]}, {"range_m": [30, 0]}, {"range_m": [30]}])
def test_a_saved_subset_is_checked(saved):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert(saved, Subset)
