import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from kit import triplet
from unglass.core.metrics import psnr, ssim


def agree(a, b):
    assert psnr(a, b) == pytest.approx(peak_signal_noise_ratio(a, b), abs=1e-6)
    assert ssim(a, b) == pytest.approx(structural_similarity(a, b, channel_axis=2), abs=1e-5)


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
