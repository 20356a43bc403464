"""`sweep`, on panes whose pose, optics and reflection are known."""

import math
import subprocess
import sys
from functools import cache

import cv2
import numpy as np
import pytest

from kit import DATA, needs_data, scene
from unglass.core.colour import from_linear, to_linear
from unglass.core.errors import UnglassError
from unglass.core.image import Photo
from unglass.core.metrics import psnr, ssim
from unglass.core.pane import Pane, reflectance
from unglass.core.panorama import Panorama, Placement, read_panorama
from unglass.core.sphere import degrees_apart, directions, facing, rotation, view
from unglass.models.load import load_model
from unglass.models.sweep.chart import Sides, chart_of, locate, look_up
from unglass.models.sweep.clipping import unclipped
from unglass.models.sweep.doubt import hidden
from unglass.models.sweep.measure import measure
from unglass.models.sweep.mend import error_in
from unglass.models.sweep.method import Sweep
from unglass.models.sweep.optics import OF_LEVELS, Optics
from unglass.models.sweep.paths import cheapest
from unglass.models.sweep.search import ENOUGH, find_pose
from unglass.models.sweep.trial import trial
from unglass.synth.spheres.depths import DepthMap
from unglass.synth.spheres.glass import Glass, Scene, render
from unglass.synth.spheres.recipes import Linear, Physical
from unglass.synth.spheres.rooms import render_room

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SIZE = 1024, 512
LEVELS = np.arange(256, dtype=np.uint8).reshape(16, 16)
RELIEF = [[2, 3, 5], [4, 8, 3], [6, 2.5, 4]]


def whole(pixels):
    return Panorama(pixels, Placement(*[pixels.shape[1::-1]] * 2))


@cache
def shapes():
    return whole(cv2.convertScaleAbs(scene(3, SIZE), alpha=0.75))


def glazed(panorama, pose, recipe, wall=RELIEF, fov=(110, 100)):
    return render(Scene("", panorama, (2, 8)), Glass(Pane(0.5, *pose, *fov), recipe, wall))


def gains(blended, result, truth, pose):
    before, after, clean = (view(p, *pose, size=256) for p in (blended, result, truth))
    return psnr(after, clean) - psnr(before, clean), ssim(after, clean) - ssim(before, clean)


def test_it_finds_and_cleans_tilted_glass_across_the_seam():
    light, metres = render_room(2)
    room, pose = Panorama.of_light(light, Placement(SIZE, SIZE)), (171, 24)
    glass = Glass(Pane(0.5, *pose, 110, 100), Physical(2, 6, (16, 8, 10)), None)
    made = render(Scene("", room, DepthMap(metres)), glass)
    result = load_model("sweep").clean(whole(made.blended))
    assert degrees_apart(result.pose, pose) < 0.2
    decibels, structure = gains(made.blended, result.transmission, room.pixels, pose)
    assert decibels > 8
    assert structure > 0
    touched, pane = result.confidence > 0, made.mask > 0
    assert (touched & pane).sum() / (touched | pane).sum() > 0.95
    assert np.array_equal(result.transmission[~touched], made.blended[~touched])
    assert not result.reflection[~touched].any()
    assert psnr(*(view(p, *pose) for p in (result.reflection, made.reflection))) > 25
    ends = np.s_[150:300, [0, 1, -2, -1]]
    assert np.median(cv2.absdiff(result.transmission[ends], room.pixels[ends])) <= 3


def test_a_rough_pose_is_refined_and_the_cameras_own_reflection_is_left_alone():
    pose = -60, -5
    made = glazed(shapes(), pose, Linear(0.55))
    rays = directions(np.arange(SIZE[0]), np.arange(SIZE[1])[:, None], SIZE)
    cosine = sum(ray * part for ray, part in zip(rays, rotation(*pose)[:, 2], strict=True))
    camera, middle = (cosine > math.cos(math.radians(degrees)) for degrees in (7, 3))
    blended = np.where(camera[..., None], shapes().pixels // 4, made.blended)
    result = Sweep().clean(whole(blended), (-56, -2))
    assert degrees_apart(result.pose, pose) < 0.2
    assert np.array_equal(result.transmission[middle], blended[middle])
    assert not result.confidence[middle].any()
    rest = (made.mask > 0) & (cosine < math.cos(math.radians(12)))
    assert psnr(result.transmission[rest], shapes().pixels[rest]) > 27


def test_a_cropped_sphere_is_cleaned_and_stays_black_where_it_has_no_picture():
    placement, pose = Placement(SIZE, (1024, 280), (0, 116)), (30, 0)
    made = glazed(shapes(), pose, Linear(0.55))
    blended, truth = (placement.place(placement.crop(p)) for p in (made.blended, shapes().pixels))
    result = Sweep().clean(Panorama(blended, placement), pose)
    assert gains(blended, result.transmission, truth, pose)[0] > 10
    assert not result.transmission[:116].any()
    assert not result.transmission[396:].any()


def test_the_curve_gain_blur_and_extent_of_real_glass_are_fitted():
    pose = 0, 0
    made = glazed(shapes(), pose, Physical(2, 5, (0, 0, 0)), fov=(100, 80))
    sharp = to_linear(made.reflection)
    blurred = cv2.GaussianBlur(sharp, (0, 0), 1.5) * (made.mask > 0)[..., None]
    layer = measure(
        trial(from_linear(to_linear(made.blended) - sharp + blurred), pose),
        shapes(),
    )
    assert layer.optics.gamma == pytest.approx(2.4, abs=0.3)
    assert layer.optics.head_on == pytest.approx(reflectance(1.0, 2), rel=0.15)
    assert math.degrees(layer.optics.blur) == pytest.approx(1.5 * 360 / SIZE[0], rel=0.4)
    assert layer.extent.fov_deg == pytest.approx((100, 80), abs=1.5)


def test_the_colour_of_a_coating_is_fitted():
    made = glazed(shapes(), (0, 0), Physical(2, 5, (0, 0, 0)))
    extra = to_linear(made.reflection) * np.float32([-0.3, 0, 0.3])
    optics = trial(from_linear(to_linear(made.blended) + extra), (0, 0)).optics
    assert (optics.red, optics.blue) == pytest.approx((0.7, 1.3), abs=0.08)


def test_with_no_parallax_the_glass_is_told_from_the_side_it_mirrors():
    blended = glazed(shapes(), (40, 0), Linear(0.5), wall=[[1e5]]).blended
    glass, opposite = trial(blended, (40, 0)), trial(blended, (-140, 0))
    assert glass.evidence > 2 * max(opposite.evidence, ENOUGH)
    assert (glass.optics.gamma, glass.optics.head_on) == pytest.approx((1, 0.5), abs=0.06)


def test_a_symmetric_hall_has_no_glass_and_is_not_changed():
    half = shapes().pixels[:, :512]
    hall = whole(np.hstack([half, cv2.convertScaleAbs(half[:, ::-1], alpha=0.85)]))
    result = Sweep().clean(hall)
    assert np.array_equal(result.transmission, hall.pixels)
    assert (result.pose, result.reflection, result.confidence) == (None, None, None)


@pytest.mark.parametrize("level", [0, 255])
def test_a_tiny_blank_sphere_has_no_glass_even_where_it_is_said_to(level):
    assert Sweep().clean(whole(np.full((8, 16, 3), level, np.uint8)), (0, 90)).pose is None


@needs_data
def test_a_real_arcade_with_two_like_ends_has_no_glass():
    path = DATA / "panoramas/hdr/leadenhall_market_1k.hdr"
    assert find_pose(read_panorama(Photo(path.name, path.read_bytes()))) is None


def test_a_flat_picture_is_refused():
    with pytest.raises(UnglassError, match="only 360° panoramas"):
        Sweep().predict(scene(0))


def test_it_needs_no_torch():
    imports = "import unglass.models.sweep.search, unglass.models.sweep.subtract, sys"
    subprocess.run(
        [sys.executable, "-c", f"{imports}; sys.exit('torch' in sys.modules)"], check=True
    )


def test_facing_undoes_rotation():
    assert facing(3 * rotation(-130, 40)[:, 2]) == pytest.approx((-130, 40))
    assert degrees_apart((179, 0), (-178, 0)) == pytest.approx(3)


def test_the_chart_mirrors_a_ray_to_its_source():
    rays = directions(np.arange(SIZE[0]), np.arange(SIZE[1])[:, None], SIZE)
    sides = Sides.of(np.dstack(np.broadcast_arrays(*rays)), (0, 0), 200)
    places = locate(np.float32([[0.6]]), np.float32([[-0.3]]))
    mirror = sides.chart.mirror(sides.far, np.full((200, 200), 0.25, np.float32))
    for image, z in ((sides.glass, 1), (mirror, -0.75)):
        seen = look_up(image, places)[0, 0]
        assert seen * z / seen[2] == pytest.approx((0.6, -0.3, z), abs=0.003)


def test_a_near_thing_hides_the_ring_of_wall_that_shares_its_source():
    chart = chart_of(200)
    parallax = np.where(chart.slope < 0.3, np.float32(0.6), np.float32(0.2))
    unseen = hidden(parallax, np.ones_like(parallax))  # out to a slope of 0.3 ÷ 0.4 × 0.8
    assert unseen[(chart.slope > 0.33) & (chart.slope < 0.57)].all()
    assert not unseen[(chart.slope < 0.29) | (chart.slope > 0.7)].any()


def test_the_usual_curves_are_srgb_and_plain_levels():
    assert Optics().light(LEVELS) == pytest.approx(to_linear(LEVELS), abs=0.002)
    assert OF_LEVELS.light(LEVELS) == pytest.approx(LEVELS / 255, abs=1e-5)


@pytest.mark.parametrize("optics", [Optics(), OF_LEVELS, Optics(gamma=3, shoulder=0.95)])
def test_levels_undo_light(optics):
    assert np.array_equal(optics.levels(optics.light(LEVELS)), LEVELS)


def test_neighbours_outvote_noise_and_keep_an_edge():
    truth = np.where(np.arange(30) < 12, 3, 15) * np.ones((20, 1), int)
    costs = np.random.default_rng(0).normal(0, 0.3, (20, 30, 20)).astype(np.float32)
    costs -= np.float32(0.5) * (np.arange(20) == truth[..., None])
    assert np.mean(costs.argmin(axis=2) == truth) < 0.6
    assert np.mean(np.rint(cheapest(costs, 0.3, 1)) == truth) > 0.97


def test_a_lamp_is_recovered_from_its_outline():
    behind = np.linspace(0.1, 0.2, 40, dtype=np.float32)[:, None, None] * np.ones((40, 3), "f4")
    lamp = np.zeros_like(behind)
    lamp[15:25, 10:30] = 0.6
    outline = cv2.morphologyEx(lamp, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    size = cv2.dilate(lamp, np.ones((3, 3), np.uint8)) * 100 + 1e-6
    found = error_in(behind + lamp, np.full_like(lamp, 1e-4), outline + 1e-6, size)
    assert found == pytest.approx(lamp, abs=0.02)


def test_a_clipped_channel_follows_the_others():
    truth = np.dstack([cv2.cvtColor(scene(1, (64, 64)), cv2.COLOR_RGB2GRAY) / np.float32(2)] * 3)
    truth += np.float32([0, 20, 90])
    clipped = np.zeros(truth.shape, bool)
    clipped[20:40, 20:40, 2] = True
    assert abs(unclipped(np.where(clipped, 80, truth), clipped) - truth).mean() < 0.5
