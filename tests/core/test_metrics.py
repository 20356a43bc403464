import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from kit import triplet
from unglass.core.metrics import gaussian_ssim, lmse, ncc, psnr, ssim


def agree(a, b):
    assert psnr(a, b) == pytest.approx(peak_signal_noise_ratio(a, b), abs=1e-6)
    assert ssim(a, b) == pytest.approx(structural_similarity(a, b, channel_axis=2), abs=1e-5)
    assert ncc(a, b) == pytest.approx(np.corrcoef(a.ravel(), b.ravel())[0, 1], abs=1e-7)
    if min(a.shape[:2]) >= 11:
        wang = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}
        assert gaussian_ssim(a, b) == pytest.approx(structural_similarity(a, b, **wang), abs=1e-9)


def test_pictures_agree_with_scikit_image():
    blended, reflection, transmission = triplet(0, (700, 500))
    agree(blended, transmission)
    agree(reflection, np.rot90(transmission, 2))


@given(st.integers(7, 90), st.integers(7, 1200), st.integers(0, 254), st.integers(2, 256))
def test_noise_of_any_size_and_level_agrees(height, width, low, span):
    rng = np.random.default_rng(height)
    agree(*rng.integers(low, min(256, low + span), (2, height, width, 3), np.uint8))


def test_flat_and_equal_pictures():
    black, white = np.zeros((9, 9, 3), np.uint8), np.full((9, 9, 3), 255, np.uint8)
    assert (psnr(black, black), ssim(black, black), ssim(white, white)) == (math.inf, 1, 1)
    assert psnr(black, white) == pytest.approx(0)
    assert ssim(black, white) == pytest.approx(1e-4, rel=1e-3)
    assert gaussian_ssim(*[np.full((11, 11, 3), 255, np.uint8)] * 2) == pytest.approx(1)
    assert (ncc(black, black), ncc(black, white), ncc(white, triplet(0, (9, 9))[0])) == (1, 0, 0)


@given(st.integers(20, 55), st.integers(20, 55))
def test_lmse_is_a_least_squares_fit_in_each_window(height, width):
    result, truth = np.random.default_rng(width).integers(256, size=(2, height, width, 3))
    result[:20, :20] = 0
    x, y = (sliding_window_view(v, (20, 20), (0, 1))[::10, ::10] for v in (result, truth))
    pairs = zip(x.reshape(-1, 400, 1), y.reshape(-1, 400), strict=True)
    missed = sum(((b - a @ np.linalg.lstsq(a, b)[0]) ** 2).sum() for a, b in pairs)
    assert lmse(np.uint8(result), np.uint8(truth)) == pytest.approx(missed / (y**2).sum())


def test_lmse_forgives_a_gain_and_has_a_value_for_black():
    picture = triplet(0, (64, 48))[0] // 2
    assert (lmse(picture, picture * 2), lmse(picture * 0, picture)) == (0, 1)
    assert (lmse(picture, picture * 0), lmse(picture * 0, picture * 0)) == (0, 0)
