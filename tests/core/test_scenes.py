import cv2
import numpy as np
import pytest

from kit import DATA, exposed, light, moved, needs_data, photograph, scene
from unglass.core.image import read_image
from unglass.core.scenes import FEATURE, candidate_pairs, merge_scenes, signature

VIEW = photograph(size=(640, 480))


@pytest.mark.parametrize(
    "other",
    [
        moved(VIEW, 90, 30, degrees=5)[0],
        VIEW[80:400, 100:560],
        np.rot90(VIEW),
        exposed(light(VIEW) * [0.3, 0.25, 0.15]),
        cv2.resize(VIEW, (1200, 900)),
    ],
    ids=["reframed", "zoomed", "turned", "evening", "other camera"],
)
def test_a_scene_is_known_again_among_others(other):
    pictures = [VIEW, *map(scene, range(20)), other]
    names = [f"{index:02}" for index in range(22)]
    assert merge_scenes([signature(p) for p in pictures], names) == [*names[:-1], "00"]


def test_names_hold_and_a_scene_set_apart_stays_apart():
    signatures = [signature(picture) for picture in (VIEW, scene(0), scene(0), VIEW)]
    assert merge_scenes(signatures, "aabc") == list("aaaa")
    assert merge_scenes(signatures, "aabc", apart="c") == list("aaac")


def test_in_a_large_set_twins_are_found_past_the_strangers_sorted_between_them(monkeypatch):
    rng = np.random.default_rng(0)
    twin, strangers = np.zeros(50, FEATURE), np.zeros((16, 50), FEATURE)
    twin["bits"], strangers["bits"] = (
        rng.integers(256, size=(50, 32)),
        rng.integers(256, size=(16, 50, 32)),
    )
    for part, stranger in enumerate(strangers):  # Each shares what one of the sorts goes by.
        key = np.arange(2 * part - 2, 2 * part + 2)
        stranger["bits"][:, key] = twin["bits"][:, key]
    signatures, names = [twin, *strangers, twin], list(map(str, range(18)))
    assert candidate_pairs(signatures, names) == []
    monkeypatch.setattr("unglass.core.scenes._REACH_PICTURES", 9)
    assert candidate_pairs(signatures, names) == [(0, 17)]


def test_featureless_pictures_match_nothing():
    blanks = [signature(np.zeros(shape, np.uint8)) for shape in [(99, 99, 3)] * 2 + [(1, 900, 3)]]
    assert merge_scenes(blanks, "abc") == list("abc")
    assert merge_scenes([], []) == []


@needs_data
def test_sir2_objects_fall_into_their_twenty_scenes():
    paths = sorted((DATA / "sir2" / "SolidObjectDataset").rglob("g.jpg"))
    scenes = merge_scenes([signature(read_image(p)) for p in paths], [str(p) for p in paths])
    assert (
        len(set(scenes)) == len(set(zip(scenes, (p.parts[-4] for p in paths), strict=True))) == 20
    )
