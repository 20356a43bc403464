import json
import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kit import DATA, needs_data
from unglass.core.image import read_image
from unglass.core.pane import Pane, fresnel, mirrored, reflectance, wall_parallax
from unglass.core.sphere import directions, pixels, rotation, sample, transform, view

SIZE = 360, 180
yaws, pitches = st.floats(-180, 180), st.floats(-90, 90)


def compass(size=SIZE):
    """Return a panorama whose every pixel holds the unit vector that it looks along."""
    yaw = np.radians((np.arange(size[0]) + 0.5) * 360 / size[0] - 180)
    pitch = np.radians(90 - (np.arange(size[1])[:, None] + 0.5) * 180 / size[1])
    axes = np.cos(pitch) * np.sin(yaw), np.sin(pitch) + 0 * yaw, np.cos(pitch) * np.cos(yaw)
    return np.dstack(axes).astype(np.float32)


def mask_of(pane, size):
    mask = np.zeros(size[::-1], bool)
    for block, glass, _, _ in pane.covered(size):
        mask[block] = glass
    return mask


@pytest.mark.parametrize(
    ("vector", "pixel"),
    [((0, 0, 1), (179.5, 89.5)), ((2, 0, 0), (269.5, 89.5)), ((-1, 2**0.5, -1), (44.5, 44.5))],
)
def test_yaw_turns_right_and_pitch_up_from_the_centre(vector, pixel):
    assert pixels(np.array(vector, float), SIZE) == pytest.approx(pixel)
    assert directions(*pixel, SIZE) == pytest.approx(vector / np.linalg.norm(vector), abs=1e-6)


@given(yaws, pitches)
def test_a_rotation_is_rigid_level_and_faces_its_way(yaw, pitch):
    matrix = rotation(yaw, pitch)
    assert matrix @ matrix.T == pytest.approx(np.eye(3))
    assert np.linalg.det(matrix) == pytest.approx(1)
    assert matrix[1, 0] == 0
    ahead = directions(yaw + 179.5, 89.5 - pitch, SIZE)
    assert transform(matrix, (0, 0, 1)) == pytest.approx(ahead, abs=1e-5)


@given(yaws, pitches)
def test_a_view_is_a_pinhole_picture_anywhere_on_the_sphere(yaw, pitch):
    seen = view(compass(), yaw, pitch, 90, 4) @ rotation(yaw, pitch)
    steps = np.array([-0.75, -0.25, 0.25, 0.75])
    assert abs(seen[..., 0] / seen[..., 2] - steps).max() < 0.02
    assert abs(seen[..., 1] / seen[..., 2] + steps[:, None]).max() < 0.02


@pytest.mark.parametrize("channels", [(), (1,), (3,), (7,)])
def test_a_view_keeps_the_channels(channels):
    seen = view(np.full((8, 16, *channels), 9, np.uint8), 180, 0, size=5)
    assert (seen.shape, seen.dtype, seen.min()) == ((5, 5, *channels), np.uint8, 9)


def test_the_seam_wraps_and_the_poles_do_not():
    panorama = np.zeros((4, 8), np.float32)
    panorama[1:3, 0], panorama[-1] = 1, 5
    behind_and_above = np.array([[[0, 0]], [[0, 1]], [[-1, 0]]], np.float32)
    assert sample(panorama, behind_and_above)[0] == pytest.approx([0.5, 0])


def test_fresnel_gives_the_textbook_values():
    brewster = math.atan(1.5)  # Only the perpendicular half is reflected there: (5/13)².
    cosines = np.cos([0, math.radians(45), brewster, math.radians(80), math.pi / 2])
    assert fresnel(cosines) == pytest.approx([0.04, 0.0502, 25 / 169 / 2, 0.3877, 1], abs=1e-4)
    assert fresnel(1.0, index=1.33) == pytest.approx(0.0201, abs=1e-4)


def test_one_sheet_passes_92_percent_and_a_pile_less():
    assert 1 - reflectance(1.0) == pytest.approx(2 * 1.5 / (1.5**2 + 1))
    assert [reflectance(1.0, sheets) for sheets in (2, 3)] == pytest.approx([1 / 7, 1 / 5])


@given(st.floats(0.1, 3), st.floats(0.1, 50), st.floats(-9, 9), st.floats(-9, 9))
def test_the_mirror_agrees_with_householder(glass_m, depth_m, across, up):
    point = np.array([across, up, -depth_m])
    image = np.diag([1, 1, -1]) @ point + [0, 0, 2 * glass_m]
    x, y, z = mirrored(*image[:2] / image[2], wall_parallax(glass_m, depth_m))
    assert np.array([x, y, z]) * image[2] == pytest.approx(point, abs=1e-5)


@given(yaws, pitches, st.floats(20, 179), st.floats(20, 179))
def test_a_pane_covers_the_solid_angle_of_its_pyramid(yaw, pitch, width, height):
    mask = mask_of(Pane(1, yaw, pitch, width, height), (720, 360))
    areas = np.cos(np.radians(np.arange(-89.75, 90, 0.5))) * math.radians(0.5) ** 2
    exact = 4 * math.asin(math.sin(math.radians(width / 2)) * math.sin(math.radians(height / 2)))
    assert mask.sum(axis=1) @ areas == pytest.approx(exact, rel=0.03)


@needs_data
@pytest.mark.parametrize("name", ["room5", "room6", "room7"])
def test_poses_mean_what_they_do_in_the_ray_traced_rooms(name):
    pose = json.loads((DATA / "rooms/glass.json").read_text())[name]
    theirs = read_image(DATA / f"rooms/glass_mask/{name}.png")[..., 0].copy()
    extent = np.degrees(2 * np.arctan([1.6, 1.4]))
    ours = mask_of(Pane(1, pose["yaw_deg"], pose["pitch_deg"], *extent), (2048, 1024))
    outline = cv2.morphologyEx(theirs, cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0
    assert (ours == (theirs > 0))[~outline].all()
