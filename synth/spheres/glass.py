"""One sample: draw its parameters, then render them."""

import math
from dataclasses import astuple, dataclass

import cv2
import msgspec
import numpy as np

from ...core.arrays import RGB, Array, Gray, size_of
from ...core.errors import UnglassError
from ...core.pane import Pane, mirrored, wall_parallax
from ...core.panorama import Panorama
from ...core.sphere import Vectors, transform
from .depths import DepthMap, Knots, Wall, behind_wall, draw_knots
from .options import DEFAULT_DEPTH_M, Fixed
from .recipes import RECIPES, Recipe

_ATTEMPTS, _ATTEMPTS_AT_FULL_SIZE = 150, 20
_IN_SIGHT = 0.9  # of a pane is enough. The floor may cut off the rest.
_SLIVER = 0.25  # Less than this is no pane.


@dataclass(frozen=True)
class Scene:
    name: str  # for messages
    panorama: Panorama
    depth: DepthMap | Wall


class Glass(msgspec.Struct, frozen=True):
    """All that was drawn for a sample."""

    pane: Pane
    recipe: Recipe
    wall_m: Knots | None  # None where the scene has a depth map


@dataclass(frozen=True)
class Rendering:
    blended: RGB
    reflection: RGB
    mask: Gray  # 255 where the glass is


def draw(scene: Scene, recipe: str, fixed: Fixed, rng: np.random.Generator) -> Glass:
    # Each has its own stream, so that another recipe or depth leaves the pane where it was.
    for_pane, for_recipe, for_wall = rng.spawn(3)
    wall_m = None if isinstance(scene.depth, DepthMap) else draw_knots(*scene.depth, for_wall)
    return Glass(_find_pane(scene, fixed, for_pane), RECIPES[recipe].draw(for_recipe), wall_m)


def render(scene: Scene, glass: Glass) -> Rendering:
    """Return the panorama with its pane. Outside the mask, not a pixel changes."""
    pane, clean = glass.pane, scene.panorama.pixels
    if isinstance(scene.depth, DepthMap):
        parallax = scene.depth.parallax(pane)
    else:
        parallax = behind_wall(pane, glass.wall_m or [])
    blended, reflection = clean.copy(), np.zeros(clean.shape, np.uint8)
    mask = np.zeros(clean.shape[:2], np.uint8)
    for block, inside, x, y in pane.covered(size_of(clean)):
        source = transform(pane.frame, mirrored(x, y, parallax(x, y)))
        inside &= _pictured(scene, pane, x, y, source) & _in_sight(scene, pane, x, y)
        layers = glass.recipe.mix(scene.panorama, block, source, (x * x + y * y + 1) ** -0.5)
        mask[block] = chosen = inside * np.uint8(255)
        for whole, layer in zip((blended, reflection), layers, strict=True):
            cv2.copyTo(layer, chosen, whole[block])
    if not mask.any():
        raise UnglassError(f"The pane covers no pixel of {scene.name}. Give a larger --fov.")
    return Rendering(blended, reflection, mask)


def _find_pane(scene: Scene, fixed: Fixed, rng: np.random.Generator) -> Pane:
    """Draw panes, ever smaller, until one fits the scene. Failing that, take the best."""
    near_m = DEFAULT_DEPTH_M[0] if isinstance(scene.depth, DepthMap) else scene.depth[0]
    across, down = np.meshgrid(*[np.radians(np.linspace(-0.5, 0.5, 17, dtype=np.float32))] * 2)
    shares = {}
    for attempt in range(_ATTEMPTS):
        pane = _draw_pane(fixed, rng, least=0.98 ** max(0, attempt - _ATTEMPTS_AT_FULL_SIZE))
        if pane in shares:  # The user has fixed all of it.
            break
        x, y = np.tan(across * pane.fov_deg), np.tan(down * pane.vertical_fov_deg)
        source = transform(pane.frame, mirrored(x, y, wall_parallax(pane.distance_m, near_m)))
        pictured, in_sight = _pictured(scene, pane, x, y, source), _in_sight(scene, pane, x, y)
        if np.all(pictured) and np.mean(in_sight) >= _IN_SIGHT:
            return pane
        shares[pane] = np.mean(pictured & in_sight)
    best = max(shares, key=shares.__getitem__)
    if shares[best] < _SLIVER:
        raise UnglassError(f"No glass can be seen in {scene.name}: {_no_room(scene)}")
    return best


def _draw_pane(fixed: Fixed, rng: np.random.Generator, least: float) -> Pane:
    """At full size, a pane fills the 90° view in which panoramas are scored."""
    lows, highs = (0.3, -180, -10, 100 * least, 95 * least), (0.8, 180, 10, 130, 120)
    drawn = rng.uniform(lows, highs).round(2).tolist()
    values = zip(astuple(fixed), drawn, strict=True)
    distance_m, yaw_deg, *rest = (float(mine if its is None else its) for its, mine in values)
    return Pane(distance_m, math.remainder(yaw_deg, 360), *rest)


def _pictured(scene: Scene, pane: Pane, x: Array, y: Array, source: Vectors) -> Array | np.bool_:
    """Tell where a cropped panorama has both what is behind the glass and what it mirrors."""
    placement = scene.panorama.placement
    if placement.is_whole:
        return np.True_
    behind = transform(pane.frame, (x, y, np.ones_like(x)))
    return placement.covers(behind) & placement.covers(source)


def _in_sight(scene: Scene, pane: Pane, x: Array, y: Array) -> Array | np.bool_:
    return ~scene.depth.hides(pane, x, y) if isinstance(scene.depth, DepthMap) else np.True_


def _no_room(scene: Scene) -> str:
    if scene.panorama.placement.is_whole:
        return (
            "by its depth map, what lies that way is nearer than the glass. Give a smaller "
            "--glass-distance, and check the map's unit."
        )
    return (
        "it is cropped, and lacks the pane's place or the side that the pane would mirror. Leave "
        "out --yaw and --pitch, or give a fuller sphere."
    )
