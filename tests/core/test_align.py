import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kit import moved, photograph, scene, through_glass
from unglass.core.align import measure_alignment
from unglass.core.geometry import apply, landmarks, mean_shift_px, rescale, shared_region, warp

SIZE = (480, 360)
MOVES = {"dx": st.floats(-20, 20), "dy": st.floats(-20, 20), "degrees": st.floats(-2, 2)}


def align(blended, transmission):
    return measure_alignment(
        *(cv2.cvtColor(i, cv2.COLOR_RGB2GRAY) for i in (blended, transmission))
    )


@given(**MOVES, zoom=st.floats(0.99, 1.01), strength=st.floats(0.1, 0.6))
def test_a_planted_move_is_found_under_a_reflection(dx, dy, degrees, zoom, strength):
    blended, _, transmission = through_glass(photograph() // 2, scene(1, SIZE), strength)
    transmission, back = moved(transmission, dx, dy, degrees, zoom)
    error = apply(align(blended, transmission).matrix - back, landmarks(SIZE))
    assert np.linalg.norm(error, axis=1).mean() < 0.15


def test_something_that_moved_does_not_drag_the_fit():
    blended, _, transmission = through_glass(scene(0, SIZE), scene(1, SIZE))
    transmission[:, :140] = moved(transmission, dx=3)[0][:, :140]
    assert mean_shift_px(align(blended, transmission).matrix, SIZE) < 0.1


@pytest.mark.parametrize("kind", ["blank", "noise", "stripes", "unrelated", "tiny"])
def test_what_cannot_be_measured_is_not_guessed(kind):
    noise = np.random.default_rng(0).normal(0, 2, (2, 360, 480, 3))
    pair = {
        "blank": np.full((2, 360, 480, 3), 128),
        "noise": 128 + noise,
        "stripes": 128 + noise + 60 * np.sin(np.arange(480) / 3)[:, None],
        "unrelated": np.array([scene(0, SIZE), scene(1, SIZE)]),
        "tiny": np.array([scene(0, (20, 20))] * 2),
    }[kind]
    assert align(*pair.astype(np.uint8)) is None


def test_shift_and_rescaling_in_closed_form():
    shift = np.array([[1.0, 0, 3], [0, 1, -4]])
    assert mean_shift_px(shift, SIZE) == 5
    assert rescale(shift, SIZE, (960, 720)) == pytest.approx(np.array([[1, 0, 6], [0, 1, -8]]))
    half_turn = np.array([[-1.0, 0, 479], [0, -1, 359]])
    assert rescale(half_turn, SIZE, (120, 90))[:, 2] == pytest.approx([119, 89])
    assert shared_region(shift, SIZE) == (slice(0, 356), slice(3, 480))


@given(**MOVES)
def test_the_shared_region_holds_no_border(dx, dy, degrees):
    matrix = moved(np.zeros((360, 480), np.uint8), dx, dy, degrees)[1]
    filled = cv2.warpAffine(np.ones((360, 480), np.float32), matrix, SIZE)
    region = shared_region(matrix, SIZE)
    assert filled[region].min() > 0.98
    assert filled[region].size > 0.9 * filled.sum()
    assert warp(np.ones((360, 480), np.float32), matrix).min() == pytest.approx(1)
