import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.metrics import peak_signal_noise_ratio

from kit import dng, exposed, light, moved, photo, photograph, scene, through_glass, triplet
from unglass.core.checks import check, write_motion_mask
from unglass.core.errors import UnglassError
from unglass.core.image import Photo, read_image
from unglass.core.judge import Limits
from unglass.core.words import Backing, Role

BLENDED, REFLECTION, TRANSMISSION = triplet(0, (480, 360))
EXPOSURE = (0.01, 4.0, 100)


def verdict(backing=Backing.BLACK, limits=Limits(), **changes):  # noqa: B008
    shots = dict(zip(Role, (BLENDED, REFLECTION, TRANSMISSION), strict=True)) | changes
    photos = {
        Role(role): shot if isinstance(shot, Photo) else photo(shot, exposure=EXPOSURE)
        for role, shot in shots.items()
        if shot is not None
    }
    return check(photos, backing, limits)


def found(report):
    return [(finding.code, finding.role, finding.severity) for finding in report.findings]


def test_a_good_triplet_passes_at_every_step():
    assert found(verdict(reflection=None, transmission=None)) == []
    assert found(verdict(transmission=None)) == []
    assert found(verdict()) == []
    assert verdict().shift_px < 0.05


def test_the_limit_is_a_share_of_the_long_side():
    assert verdict(transmission=moved(TRANSMISSION, dx=0.8)[0]).ok
    shifted = moved(TRANSMISSION, dx=1.2)[0]
    assert found(verdict(transmission=shifted)) == [("misaligned", "transmission", "error")]
    assert "1.2 px between I and T (limit 1.0)" in verdict(transmission=shifted).errors[0].message
    assert verdict(limits=Limits(shift_percent=0.5), transmission=shifted).ok


def test_the_matrix_is_at_full_size():
    blended, _, transmission = triplet(1, (2605, 1951))
    transmission, back = moved(transmission, 9.3, -4.6)
    report = verdict(blended=blended, reflection=None, transmission=transmission)
    assert np.array(report.matrix) == pytest.approx(back, abs=0.15)
    assert report.shift_px == pytest.approx(np.hypot(9.3, 4.6), abs=0.15)


def test_a_blank_wall_is_never_a_pass():
    wall = np.full_like(BLENDED, 100)
    report = verdict(blended=wall + 9, reflection=None, transmission=wall)
    assert found(report) == [("unmeasurable", "transmission", "error")]
    assert (report.shift_px, report.matrix) == (None, None)


@pytest.mark.parametrize("exposure", [(0.0125, 4.0, 100), (0.01, 4.5, 100), (0.01, 4.0, 200)])
def test_changed_settings_are_drift(exposure):
    report = verdict(transmission=photo(TRANSMISSION, exposure=exposure))
    assert found(report) == [("exposure_drift", "transmission", "error")]


def test_only_a_mirror_may_be_given_less_light():
    dim = photo(REFLECTION, exposure=(0.00125, 4.0, 100))
    assert found(verdict(Backing.MIRROR, reflection=dim)) == []
    assert verdict(Backing.MIRROR, reflection=dim).reflection_ev == -3
    assert found(verdict(reflection=dim)) == [("exposure_drift", "reflection", "error")]
    assert found(verdict(None, reflection=dim)) == [("exposure_drift", "reflection", "warning")]


def test_a_repeated_picture_is_a_duplicate_whatever_its_metadata():
    again = photo(BLENDED, comment="synced")
    assert found(verdict(transmission=again)) == [("duplicate", "transmission", "error")]


def test_other_sizes_and_unreadable_files():
    assert found(verdict(reflection=REFLECTION[:-2])) == [("size_mismatch", "reflection", "error")]
    report = verdict(transmission=Photo("T.jpg", b""))
    assert found(report) == [("unreadable", "transmission", "error")]
    assert "T.jpg is empty" in report.errors[0].message


@pytest.mark.parametrize("format", ["JPEG", "HEIF"])
@pytest.mark.parametrize(("code", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_a_flipped_orientation_sensor_is_overruled(format, code, turns):
    report = verdict(
        blended=photo(BLENDED, format=format),
        reflection=photo(REFLECTION, format=format, orientation=code),
        transmission=photo(TRANSMISSION, format=format, orientation=code),
    )
    assert found(report) == []
    assert report.turns == {"reflection": turns, "transmission": turns}


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_turned_pixels_are_turned_back(turns):
    report = verdict(
        reflection=np.rot90(REFLECTION, turns), transmission=np.rot90(TRANSMISSION, turns)
    )
    assert found(report) == []
    assert report.turns == {"reflection": 4 - turns, "transmission": 4 - turns}


def test_raw_shots_share_one_development():
    report = verdict(
        blended=Photo("i.dng", dng(BLENDED)),
        reflection=None,
        transmission=Photo("t.dng", dng(TRANSMISSION, neutral=(0.5, 1, 0.8), orientation=6)),
    )
    assert (found(report), report.turns) == ([], {"transmission": 1})


def again(image):
    """Return another shot of the same thing."""
    return (image + np.random.default_rng(0).normal(0.5, 2, image.shape)).clip(0, 255).astype("B")


def shaken(image):
    return cv2.blur(image, (9, 1))


def relit(image, *stops):
    return exposed(light(image) * 2.0 ** np.array(stops))


@pytest.mark.parametrize(
    ("changes", "code", "role"),
    [
        ({"transmission": moved(TRANSMISSION, degrees=0.5)[0]}, "misaligned", "transmission"),
        ({"transmission": moved(TRANSMISSION, zoom=1.01)[0]}, "misaligned", "transmission"),
        ({"transmission": moved(TRANSMISSION, 60, 0, 25, 1.2)[0]}, "misaligned", "transmission"),
        ({"blended": shaken(BLENDED)}, "blurred", "blended"),
        ({"transmission": shaken(TRANSMISSION)}, "blurred", "transmission"),
        ({"transmission": cv2.GaussianBlur(TRANSMISSION, (0, 0), 2)}, "blurred", "transmission"),
        ({"reflection": shaken(REFLECTION)}, "blurred", "reflection"),
        ({"transmission": relit(TRANSMISSION, 0.7)}, "exposure_drift", "transmission"),
        ({"transmission": relit(TRANSMISSION, -0.7)}, "exposure_drift", "transmission"),
        ({"transmission": relit(TRANSMISSION, 0.25, 0, -0.25)}, "colour_drift", "transmission"),
        ({"blended": TRANSMISSION, "transmission": BLENDED}, "swapped", "blended"),
        ({"blended": REFLECTION, "reflection": BLENDED}, "swapped", "blended"),
        ({"reflection": TRANSMISSION, "transmission": REFLECTION}, "swapped", "reflection"),
        ({"transmission": again(BLENDED)}, "no_reflection", "transmission"),
        ({"blended": again(relit(TRANSMISSION, -0.15))}, "no_reflection", "transmission"),
        ({"reflection": again(BLENDED)}, "backing_missing", "reflection"),
        ({"reflection": again(BLENDED), "transmission": None}, "backing_missing", "reflection"),
        ({"transmission": scene(7, (480, 360))}, "different_scene", "transmission"),
        ({"reflection": scene(7, (480, 360)) // 2}, "different_scene", "reflection"),
    ],
)
def test_each_fault_gets_its_own_code_and_no_other(changes, code, role):
    assert found(verdict(**changes)) == [(code, role, "error")]


def test_motion_comes_with_a_mask(tmp_path):
    visited = TRANSMISSION.copy()
    visited[200:260, 300:340] = photograph()[60:120, 190:230]
    report = verdict(transmission=visited)
    assert found(report) == [("motion", "transmission", "error")]
    write_motion_mask(report, tmp_path / "mask.png")
    mask = read_image(tmp_path / "mask.png")[..., 0] > 0
    assert mask[200:260, 300:340].mean() > 0.7
    assert mask[188:272, 288:352].sum() == mask.sum()
    with pytest.raises(UnglassError, match="exists already"):
        write_motion_mask(report, tmp_path / "mask.png")


def test_clipping_is_a_warning_until_little_is_left():
    for rows, severity in ((20, "warning"), (200, "error")):
        blown = BLENDED.copy()
        blown[:rows] = 255
        report = verdict(blended=blown, reflection=None, transmission=None)
        assert found(report) == [("clipped", "blended", severity)]


def test_a_bright_and_displaced_mirror_is_no_fault():
    assert verdict(Backing.MIRROR, reflection=moved(relit(REFLECTION, 3.6), 12, 5, 0.5)[0]).ok


@pytest.mark.parametrize("backing", [*Backing, None])
def test_a_busy_reflection_over_a_plain_scene_is_no_swap(backing):
    shots = through_glass(photograph("rocket") // 2 + 60, scene(3, (480, 360)), 0.25)
    assert verdict(backing, **dict(zip(Role, shots, strict=True))).ok


@pytest.mark.parametrize(("sigma_px", "strength"), [(1.5, 0.1), (3, 0.2), (5, 0.3)])
def test_the_measures_of_the_reflection(sigma_px, strength):
    transmission = photograph("coffee", (540, 400)) // 4 * 3
    layer = strength * cv2.GaussianBlur(light(scene(1, (540, 400))), (0, 0), sigma_px)
    blended = exposed(0.9 * light(transmission) + layer)
    shots = {"blended": blended, "transmission": transmission}
    report = verdict(reflection=None, **{r: photo(i, format="PNG") for r, i in shots.items()})
    assert report.gain_ev == pytest.approx(np.log2(0.9), abs=0.08)
    assert report.reflection_strength == pytest.approx(
        layer.mean() / light(blended).mean(), abs=0.04
    )
    assert report.reflection_blur_px == pytest.approx(sigma_px, rel=0.25)
    assert report.psnr == pytest.approx(peak_signal_noise_ratio(blended, transmission), abs=1e-4)


@given(st.integers(1, 1500), st.integers(1, 130), st.booleans(), st.booleans())
def test_any_shape_gets_a_verdict_that_json_can_hold(long, short, tall, flat):
    size = (short, long) if tall else (long, short)
    shots = [cv2.resize(i // 255 if flat else i, size) for i in (BLENDED, REFLECTION, TRANSMISSION)]
    report = verdict(**dict(zip(Role, shots, strict=True)))
    assert json.loads(json.dumps(report.to_json(), allow_nan=False))["width_px"] == size[0]
    assert report.matrix or not report.ok


def test_one_fault_does_not_hide_a_shift():
    shifted = moved(TRANSMISSION, 6)[0]
    for code, changes in {
        "size_mismatch": {"reflection": REFLECTION[:-2], "transmission": shifted},
        "duplicate": {"reflection": BLENDED, "transmission": shifted},
        "swapped": {"blended": shifted, "transmission": BLENDED},
    }.items():
        assert {finding.code for finding in verdict(**changes).errors} == {code, "misaligned"}


def test_made_pictures_get_the_measures_of_photographed_ones_and_no_findings():
    photos = dict(zip(Role, map(photo, triplet(0)), strict=True))
    shot, made = check(photos), check(photos, made=True)
    assert (made.shift_px, made.psnr, made.ssim) == (0, shot.psnr, shot.ssim)
    assert made.reflection_strength == pytest.approx(shot.reflection_strength, abs=0.005)
    assert made.reflection_blur_px == pytest.approx(shot.reflection_blur_px, abs=0.1)
    photos[Role.TRANSMISSION] = photos[Role.BLENDED]
    assert (check(photos).ok, check(photos, made=True).ok) == (False, True)
