"""How well the two sides of a sphere mirror each other, for every pose near a given one.

The glass's side is cut into tiles. Each is correlated with the far side at each parallax, and one
FFT does that for all nearby poses, since a turn of the pane shifts what a tile mirrors. A tile
votes with its best parallax, so the far side may have any shape.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy import fft

from ...core.arrays import RGB, Array
from ...core.pane import mirrored
from ...core.sphere import Vectors, facing, rotation, sample, transform
from ..model import Pose
from .filters import OPPONENTS, blur, narrowed

_MOST_PARALLAX = 0.6
_CHANCE = 2.5  # standard deviations that a tile's best parallax reaches with no glass
_FLAT = 0.3  # levels. Fainter detail than this is noise.


@dataclass(frozen=True)
class Match:
    pose: Pose
    votes: float  # a tile's mean: standard deviations beyond chance


@dataclass(frozen=True)
class Tiling:
    width: int  # of the sphere, in pixels
    across: int  # tiles in a row
    tile: int  # pixels in a tile's side
    window: int  # and in that of the far side's part in which it is sought
    parallaxes: int

    def texture(self, sphere: RGB) -> Array:
        """Return the detail at one contrast everywhere, so that neither gain nor curve matters."""
        size = self.width, self.width // 2
        small = cv2.resize(narrowed(sphere, self.width), size).astype(np.float32)
        colours = cv2.transform(np.pad(small, ((0, 0), (8, 8), (0, 0)), "wrap"), OPPONENTS)
        band = blur(colours, 0.5) - blur(colours, 1.2)
        return np.asarray(band / np.sqrt(blur(band * band, 1.5) + _FLAT**2))[:, 8:-8].copy()

    def best(self, texture: Array, near: Pose) -> Match:
        frame = rotation(*near)
        scores = self._correlations(texture, frame).reshape(-1)[self._shifts].max(axis=0)
        votes = np.maximum(scores - _CHANCE, 0).mean(axis=0)
        row, column = np.unravel_index(votes.argmax(), votes.shape)
        around = np.s_[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
        weights = (votes[around] - votes[around].min()) ** 2 + 1e-9
        axis = [np.average(part[around], weights=weights) for part in self._axes]
        return Match(facing(frame @ axis), float(votes[row, column]))

    def _correlations(self, texture: Array, frame: Array) -> Array:
        """Return parallaxes × tiles × rows × columns of shift, in standard deviations."""
        shape = self.window, self.window
        tiles = sample(texture, transform(frame, self._glass_rays))
        far = sample(texture, transform(frame, self._far_rays))
        sought = fft.rfft2(np.moveaxis(tiles, 2, 0).reshape(3, -1, self.tile, self.tile), shape)
        # A straight edge matches all along itself, and buildings are full of level and upright
        # ones. Flattening the spectrum takes their weight away.
        sought = sought.conj() / np.sqrt(abs(sought) + 1e-3)
        sought[..., 0] = sought[..., 0, :] = 0
        product = np.zeros((self.parallaxes, *sought.shape[1:]), np.complex64)
        for plane, spectra in zip(cv2.split(far), sought, strict=True):
            windows = np.asarray(cv2.remap(plane, *self._windows, cv2.INTER_LINEAR), np.float32)
            product += fft.rfft2(windows.reshape(self.parallaxes, -1, *shape)) * spectra
        scores = fft.irfft2(product, shape)
        power = np.einsum("ptrc,ptrc->pt", scores, scores) / self.window**2
        scores /= np.sqrt(power + 0.1 * power.mean() + 1e-9)[..., None, None]
        return np.asarray(scores)

    @property
    def _step(self) -> float:
        return 2 * math.pi / self.width

    @property
    def _far_px(self) -> int:
        """How many pixels of the far side each way from the axis the windows can reach."""
        return self.width // 5

    @cached_property
    def _parallax(self) -> Array:
        scales = np.geomspace(1, 1 - _MOST_PARALLAX, self.parallaxes, dtype=np.float32)
        return 1 - scales[:, None, None, None]

    def _grid(self, side: int) -> Array:
        """Return tiles × side × side places about the tiles' middles, as right + up·i pixels."""
        middles = _square(self.across).reshape(-1, 1, 1) * self.tile
        return np.asarray(middles + _square(side))

    def _rays(self, places: Array) -> Vectors:
        angle = abs(places) * self._step
        sideways = places * self._step * np.sinc(angle / math.pi)
        return sideways.real, sideways.imag, np.cos(angle)

    def _places(self, rays: Vectors) -> Array:
        """Undo `_rays`."""
        sideways = rays[0] + 1j * rays[1]
        length = abs(sideways) + 1e-9
        return np.asarray(sideways * (np.arctan2(length, rays[2]) / length / self._step))

    @cached_property
    def _glass_rays(self) -> Vectors:
        return self._rays(self._grid(self.tile).reshape(-1, self.tile))

    @cached_property
    def _far_rays(self) -> Vectors:
        x, y, z = self._rays(_square(2 * self._far_px + 1))
        return x, y, -z

    @cached_property
    def _windows(self) -> tuple[Array, Array]:
        """Where in the far side each window's pixels lie."""
        x, y, z = self._rays(self._grid(self.window))
        x, y, z = mirrored(x / z, y / z, self._parallax)
        places = self._places((x, y, -z)).reshape(-1, self.window**2)
        return self._far_px + places.real, self._far_px - places.imag

    @cached_property
    def _axes(self) -> Vectors:
        """The poses that are tried. A turn moves the reflection about twice as far."""
        return self._rays(_square(self.window - self.tile + 1) * 0.55)

    @cached_property
    def _shifts(self) -> Array:
        """For each parallax, tile and pose, the index of its correlation."""
        middles, parallax = self._grid(1), self._parallax
        rays = self._rays(middles)
        along = sum(ray * axis for ray, axis in zip(rays, self._axes, strict=True))
        x, y, z = (r - (2 - parallax) * along * a for r, a in zip(rays, self._axes, strict=True))
        margin = (self.window - self.tile) / 2
        shift = self._places((x, y, -z / (1 - parallax))) - middles
        columns, rows = (
            np.rint(margin + part).astype(np.intp) % self.window
            for part in (shift.real, -shift.imag)
        )
        first = np.arange(math.prod(shift.shape[:2])).reshape(*shift.shape[:2], 1, 1)
        return np.asarray((first * self.window + rows) * self.window + columns)


def _square(side: int) -> Array:
    steps = np.arange(side) - (side - 1) / 2
    return np.asarray(steps[None, :] - 1j * steps[:, None], np.complex64)
