import numpy as np
import pytest

from kit import difference, encode, scene
from unglass.core.errors import UnglassError
from unglass.core.sphere import view
from unglass.dataset.sample import Metadata, Picture, Sample
from unglass.models.load import load_model
from unglass.models.subtract import fitted_gain


def with_shot(shot, **metadata):
    """A sample that has B and no T."""
    picture = Picture("b.png", "b.png", lambda: encode(shot, "PNG"))
    return Sample("one", {"reflection": picture}, Metadata(**metadata))


def mixed(transmission, shot, gain):
    return np.rint(transmission + gain * shot.astype(float)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("gain", [0, 0.15, 0.6, 1])
def test_a_planted_gain_is_found_though_the_blend_clips(gain):
    blended = mixed(scene(1), scene(2), gain)
    assert fitted_gain(blended, scene(2)) == pytest.approx(gain, abs=0.02)


def test_light_that_both_scenes_share_is_not_taken_for_reflection():
    sky = np.linspace(120, 0, 240).astype(np.uint8)[:, None, None]
    transmission, shot = scene(1) // 4 + sky, scene(2) // 2 + sky
    guess = load_model("subtract").predict(mixed(transmission, shot, 0.3), with_shot(shot))
    assert difference(guess.transmission, transmission) < 2
    assert guess.notes == ("used B",)


@pytest.mark.parametrize("size", [(1, 1), (40, 30)])
def test_a_shot_without_edges_changes_nothing(size):
    blended, shot = scene(1, size), np.full((7, 9, 3), 80, np.uint8)
    assert (load_model("subtract").predict(blended, with_shot(shot)).transmission == blended).all()


def test_a_panorama_s_shot_is_seen_as_its_glass_is():
    sphere, transmission = scene(2, (1024, 512)), scene(1, (512, 512)) // 2
    sample = with_shot(sphere, projection="equirect", glass_yaw_deg=70, glass_pitch_deg=5)
    guess = load_model("subtract").predict(mixed(transmission, view(sphere, 70, 5), 0.5), sample)
    assert difference(guess.transmission, transmission) < 2


@pytest.mark.parametrize("sample", [None, Sample("one", {})])
def test_a_picture_without_b_is_refused(sample):
    with pytest.raises(UnglassError, match="subtract needs a flat picture's reflection shot B"):
        load_model("subtract").predict(scene(1), sample)
