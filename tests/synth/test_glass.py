"""Reflections against hand calculations, which share no code with the product."""

import numpy as np
import pytest

from kit import scene
from unglass.core.pane import Pane
from unglass.core.panorama import Panorama, Placement
from unglass.synth.spheres.depths import DepthMap, behind_wall, draw_knots
from unglass.synth.spheres.glass import Glass, Scene, draw, render
from unglass.synth.spheres.options import Fixed
from unglass.synth.spheres.recipes import Linear, Physical

WIDTH, HEIGHT = SIZE = 1024, 512
WHOLE = Placement(SIZE, SIZE)
POSES = [(0, 0), (70, 0), (-35, 25), (180, 0), (-172, -12), (40, 75), (10, -90)]


def unit(yaw_deg, pitch_deg):
    yaw, pitch = np.broadcast_arrays(np.radians(yaw_deg), np.radians(pitch_deg))
    return np.stack([np.cos(pitch) * np.sin(yaw), np.sin(pitch), np.cos(pitch) * np.cos(yaw)], -1)


PITCHES = 90 - (np.arange(HEIGHT)[:, None] + 0.5) * 180 / HEIGHT
RAYS = unit((np.arange(WIDTH) + 0.5) * 360 / WIDTH - 180, PITCHES)


def axes(yaw, pitch):
    return np.array([unit(yaw + 90, 0), unit(yaw, pitch + 90), unit(yaw, pitch)])


def angles_to(point):
    return np.degrees(np.arccos((RAYS @ point / np.linalg.norm(point)).clip(-1, 1)))


def marker(point):
    return np.rint(255 * np.exp(-(angles_to(point) ** 2) / 2)).astype(np.uint8)


def miss_px(picture, point, normal, glass_m):
    """Return how far a marker's centre is from the mirror image of `point`."""
    image = point - 2 * (point @ normal - glass_m) * normal
    found = np.tensordot(picture * np.cos(np.radians(PITCHES)), RAYS)
    chord = found / np.linalg.norm(found) - image / np.linalg.norm(image)
    return np.linalg.norm(chord) * WIDTH / (2 * np.pi)


def reflect(picture, pane, depth, recipe=None):
    """`depth` is a wall's metres or a map."""
    if not isinstance(picture, Panorama):
        picture = Panorama(picture if picture.ndim == 3 else np.dstack([picture] * 3), WHOLE)
    wall = [[depth]] if np.isscalar(depth) else None
    behind = (depth, depth) if wall else DepthMap(depth.astype(np.float32))
    return render(Scene("a", picture, behind), Glass(pane, recipe or Linear(1), wall))


@pytest.mark.parametrize(("yaw", "pitch"), POSES)
@pytest.mark.parametrize("across", [(0.1, 0.2), (-2.2, 1.3)])
def test_a_marker_on_the_wall_lands_on_its_mirror_image(yaw, pitch, across):
    point = np.array([*across, -2.5]) @ axes(yaw, pitch)
    made = reflect(marker(point), Pane(0.7, yaw, pitch, 100, 100), 2.5)
    assert miss_px(made.reflection[..., 0], point, unit(yaw, pitch), 0.7) < 0.15


@pytest.mark.parametrize(("yaw", "pitch"), POSES)
def test_markers_at_their_own_depths_land_on_their_mirror_images(yaw, pitch):
    points = np.array([[0.7, 0.4, -1], [-2, -1, -3], [0.3, -1.2, -0.2]]) @ axes(yaw, pitch)
    depth = np.full((HEIGHT, WIDTH), 9.0)
    for point in points:
        depth[angles_to(point) < 5] = np.linalg.norm(point)
    made = reflect(np.dstack([*map(marker, points)]), Pane(0.6, yaw, pitch, 110, 110), depth)
    for channel, point in enumerate(points):
        assert miss_px(made.reflection[..., channel], point, unit(yaw, pitch), 0.6) < 0.5


@pytest.mark.parametrize(("yaw", "pitch"), [(25, 5), (-170, -20)])
def test_a_room_reflects_as_a_ray_tracer_has_it(yaw, pitch):
    def to_walls(origins, rays):
        return ((np.sign(rays) * [3, 1.5, 4] - origins) / rays).min(axis=-1, keepdims=True)

    def paper(points):
        return np.rint(127 + 120 * np.sin(2 * points)).astype(np.uint8)

    metres, normal = to_walls(0, RAYS), unit(yaw, pitch)
    made = reflect(paper(RAYS * metres), Pane(0.6, yaw, pitch, 120, 110), metres[..., 0])
    rays = RAYS[made.mask > 0]
    cosines = rays @ normal[:, None]
    on_glass, bounced = rays * 0.6 / cosines, rays - 2 * cosines * normal
    truth = paper(on_glass + bounced * to_walls(on_glass, bounced))
    assert np.quantile(abs(made.reflection[made.mask > 0] - truth.astype(int)), 0.99) <= 2


def test_near_things_hide_far_ones_and_the_gap_shows_the_backdrop():
    # From the mirrored camera, at z = 1, the red disc is straight in front of the green one.
    near, far = np.array([1.0, 0, -1]), np.array([3.5, 0, -6])
    picture, depth = np.full((HEIGHT, WIDTH, 3), (0, 0, 200), np.uint8), np.full(SIZE[::-1], 7.0)
    picture[angles_to(far) < 2] = 0, 255, 0
    picture[angles_to(near) < 7], depth[angles_to(near) < 7] = (255, 0, 0), 2**0.5
    pane = Pane(0.5, 0, 0, 120, 90)
    made = reflect(picture, pane, depth)
    image = angles_to(np.array([1.0, 0, 2]))
    assert (made.reflection[image < 3] == (255, 0, 0)).all()
    assert (made.reflection[(image > 5.5) & (made.mask > 0)] == (0, 0, 200)).all()
    assert reflect(picture, pane, 7.0).reflection[..., 1].max() == 255


def test_what_is_nearer_than_the_glass_hides_it_and_unknown_depth_does_not():
    depth = np.full(SIZE[::-1], 4.0)
    hand, hole, hole_behind = (angles_to(unit(yaw, 0)) < 8 for yaw in (20, -20, 170))
    depth[hand], depth[hole | hole_behind] = 0.4, 0
    picture, pane = scene(0, SIZE), Pane(0.5, 0, 0, 90, 90)
    made, plain = reflect(picture, pane, depth), reflect(picture, pane, np.full_like(depth, 4))
    assert ((made.mask > 0) == ((plain.mask > 0) & ~hand)).all()
    assert abs(made.reflection.astype(int) - plain.reflection)[~hand].max() <= 1


def test_a_relief_spans_its_range_and_no_more():
    knots = draw_knots(2, 8, np.random.default_rng(0))
    x, y = np.meshgrid(*[np.linspace(-1.4, 1.4, 99, dtype=np.float32)] * 2)
    metres = 1 / behind_wall(Pane(0.5, 0, 0, 110, 110), knots)(x, y) - 1
    assert (metres.min(), metres.max()) == pytest.approx((2, 8), rel=0.02)
    assert abs(np.diff(1 / metres)).max() < 0.05


def test_linear_is_the_papers_formula():
    picture, pane = scene(1, SIZE), Pane(0.5, 0, 0, 90, 90)
    made = reflect(picture, pane, 1e9, Linear(0.6))
    mirror = np.roll(picture[:, ::-1], WIDTH // 2, axis=1)  # At infinity, yaw becomes 180° − yaw.
    formula = np.clip(picture + 0.6 * mirror * (made.mask[..., None] > 0), 0, 255)
    assert abs(made.blended - formula).max() <= 1
    assert formula.max() == 255


def srgb(light):
    return 255 * (1.055 * light ** (1 / 2.4) - 0.055)


def test_physical_reflects_by_fresnel_and_absorbs_by_path():
    picture = np.where(RAYS[..., 2] < 0, 255, 188).astype(np.uint8)  # 188 is half of white.
    made = reflect(picture, Pane(0.1, 0, 0, 140, 40), 50.0, Physical(1, 10, (20, 0, 0)))
    for yaw, surface, refracted in (0, 0.04, 1), (60, 0.0892, 0.8165):
        at, share = (256, round(511.5 + yaw * WIDTH / 360)), 2 * surface / (1 + surface)
        passed = 0.503 * (1 - share) * np.exp([-0.2 / refracted, 0, 0])
        assert made.reflection[at] == pytest.approx([srgb(share)] * 3, abs=1)
        assert made.blended[at] == pytest.approx(srgb(passed + share), abs=1)


def test_a_lamp_in_hdr_stays_white_in_the_glass():
    light = np.full((HEIGHT, WIDTH, 3), 0.1, np.float32)
    light[angles_to(unit(180, 0)) < 5] = 100
    hdr = Panorama.of_light(light, WHOLE)
    clear, pane = Physical(1, 5, (0, 0, 0)), Pane(0.5, 0, 0, 60, 60)
    bright, dull = (reflect(source, pane, 3.0, clear).blended for source in (hdr, hdr.pixels))
    assert bright[256, 512, 0] == 255
    assert dull[256, 512, 0] < 170
    assert bright[256, 560, 0] == hdr.pixels[256, 560, 0]  # An even light passes unchanged.


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("size", "corner"), [((256, 70), (0, 34)), ((210, 128), (100, 0))])
def test_in_a_cropped_sphere_the_whole_pane_and_its_mirror_have_picture(seed, size, corner):
    placement = Placement((256, 128), size, corner)
    sphere = placement.place(np.full((*size[::-1], 3), 100, np.uint8))
    cropped = Scene("a", Panorama(sphere, placement), (2, 8))
    glass = draw(cropped, "linear", Fixed(), np.random.default_rng(seed))
    made = render(cropped, glass)
    pane_px = sum(inside.sum() for _, inside, _, _ in glass.pane.covered((256, 128)))
    assert (made.mask > 0).sum() == pane_px > 200
    assert (made.blended[made.mask > 0] == 100 + round(100 * glass.recipe.beta)).all()
