"""Depth maps of panoramas: the distance from the camera along each pixel's ray."""

import re
from pathlib import PurePath

import cv2
import numpy as np

from .arrays import Array, Size, size_of
from .errors import UnglassError
from .hdr import is_hdr, read_hdr, stated_size
from .image import Photo
from .panorama import Placement, same_shape
from .words import DepthUnit

_UNITS_M = {DepthUnit.MILLIMETRE: 0.001, DepthUnit.STANFORD: 1 / 512}
_UNKNOWN_M = 1e9  # Matterport3D writes 1e10.
_FULL = 2**16 - 1


def holds_distances(photo: Photo) -> bool:
    """Tell a depth map from a picture by its content: it is grey, with 16 bits or more."""
    if not is_hdr(photo):
        return photo.header.mode[0] in "IF"
    values = read_hdr(photo)
    return values.ndim == 2 or bool((values[..., :2] == values[..., 1:]).all())


def unit_of(photo: Photo, given: DepthUnit | None = None) -> DepthUnit | None:
    """Return the unit of a 16-bit map: as `given`, by its name, or by how it marks unknown depth.

    Maps of floats are in metres, and give None.
    """
    values = _values(photo)
    if values.dtype != np.uint16:
        return None
    if given:
        return given
    name = PurePath(photo.name).name.lower()
    if named := re.search("domain_depth|stanford|(structured3d)", name):
        return DepthUnit.MILLIMETRE if named[1] else DepthUnit.STANFORD
    if values.max() < _FULL:
        return DepthUnit.MILLIMETRE
    # A map in millimetres reaches 65535 too, where it runs out. Stanford's rooms end by 64 m.
    if values.min() > 0 and values[values < _FULL].max(initial=0) < 2**15:
        return DepthUnit.STANFORD
    raise UnglassError(
        f"{photo.name} could be in millimetres, as in Structured3D, or in 1/512 m, as in "
        "Stanford 2D-3D. Say which with --depth-unit mm or --depth-unit 1/512."
    )


def place_depth(photo: Photo, picture: Placement) -> Placement:
    """Return where a map lies: on the whole sphere, or where its cropped picture does."""
    size = stated_size(photo)
    if same_shape(size, picture.size):
        return picture.scaled(size)
    if same_shape(size, picture.sphere):
        return Placement(size, size)
    raise UnglassError(
        f"{photo.name} is {size[0]}×{size[1]}, which is not the shape of its panorama "
        f"({picture.size[0]}×{picture.size[1]}). Give an equirectangular depth map."
    )


def read_depth(photo: Photo, picture: Placement, unit: DepthUnit | None = None) -> Array:
    """Return float32 metres over the whole sphere, no finer than the picture; 0 where unknown."""
    placement, values = place_depth(photo, picture), _values(photo)
    if values.dtype == np.uint16 and (unit := unit or unit_of(photo)):
        values = np.where(values == _FULL, 0, values) * np.float32(_UNITS_M[unit])
    metres = np.where((values > 0) & (values < _UNKNOWN_M), values, 0).astype(np.float32)
    if not metres.any():
        raise UnglassError(f"{photo.name} holds no known depth. Give another map, or a distance.")
    placement = placement.within(picture.sphere[0])
    # An average of a near and a far thing would float between them.
    return placement.place(_resize(metres, placement.size, cv2.INTER_NEAREST_EXACT))


def filled(values: Array) -> Array:
    """Return a map whose zeros are replaced, smoothly, by what lies around them."""
    known = values > 0
    if known.all() or not known.any():
        return values
    half = (values.shape[1] + 1) // 2, (values.shape[0] + 1) // 2
    total, share = (_resize(v.astype(np.float32), half, cv2.INTER_AREA) for v in (values, known))
    around = filled(total / np.maximum(share, 1e-6))
    return np.where(known, values, _resize(around, size_of(values), cv2.INTER_LINEAR))


def _resize(values: Array, size: Size, interpolation: int) -> Array:
    return cv2.resize(values, size, interpolation=interpolation)


def _values(photo: Photo) -> Array:
    if is_hdr(photo):
        values = read_hdr(photo)
        return values if values.ndim == 2 else values[..., 0]
    if not holds_distances(photo):
        raise UnglassError(
            f"{photo.name} is an ordinary picture, and holds no distances. Give a depth map in "
            "metres as EXR or TIFF, or one of 16 bits as PNG."
        )
    with photo.decoding():
        decoded = cv2.imdecode(np.frombuffer(photo.data, np.uint8), cv2.IMREAD_UNCHANGED)
        if decoded is None or decoded.ndim != 2:
            raise ValueError("it does not decode")
    if decoded.dtype != np.uint16 and decoded.dtype.kind != "f":
        raise UnglassError(f"{photo.name} holds integers of no known unit. Save it as 16-bit PNG.")
    return decoded
