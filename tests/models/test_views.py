import numpy as np
import pytest

from kit import difference, scene
from unglass.core.sphere import directions, rotation, transform, view
from unglass.models.views import pasted

SIZE = 1024, 512


@pytest.mark.parametrize("pose", [(0, 0), (180, 0), (-150, 30), (20, -90)])
def test_a_change_lands_where_the_view_is_and_nowhere_else(pose):
    sphere = scene(1, SIZE) // 2
    before = view(sphere, *pose, size=128)
    ramps = np.mgrid[:128, :128] // 2
    after = before + np.dstack([*ramps, np.full((128, 128), 40)]).astype(np.uint8)
    result = pasted(sphere, pose, before, after)
    assert difference(view(result, *pose, size=128), after) < 0.5

    rays = directions(np.arange(SIZE[0]), np.arange(SIZE[1])[:, None], SIZE)
    x, y, z = transform(rotation(*pose).T, rays)
    reach, added = np.maximum(abs(x), abs(y)), (result - sphere)[..., 2]
    assert (result == sphere)[reach > 1.021 * z].all()
    assert (added[reach < z] == 40).all()  # So the sphere has kept all its detail.
    rim = added[(reach > 1.005 * z) & (reach < 1.015 * z)]
    assert 0 < rim.min() < rim.max() < 40


def test_no_change_gives_the_same_pixels_and_levels_do_not_wrap():
    sphere = scene(2, (256, 128))
    before = view(sphere, 170, 5)
    assert (pasted(sphere, (170, 5), before, before) == sphere).all()
    darker = pasted(sphere, (170, 5), np.full_like(before, 255), np.zeros_like(before))
    assert (darker <= sphere).all()
    assert not view(darker, 170, 5, 80).any()
