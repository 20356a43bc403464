import numpy as np
import pytest

from kit import dng, moved, photo, triplet
from unglass.core.checks import Limits, check
from unglass.core.image import Photo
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
