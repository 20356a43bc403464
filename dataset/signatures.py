"""Scene signatures of stored pictures, each worked out once."""

import numpy as np

from ..core.errors import UnreadableImageError
from ..core.files import atomic_write
from ..core.image import Photo
from ..core.scenes import FEATURE, Signature, signature
from .sample import Picture
from .workspace import Workspace


def signature_of(
    picture: Picture | None, workspace: Workspace, photo: Photo | None = None
) -> Signature:
    """Return the signature of `picture`; pass its `photo` if that is decoded already.

    A picture that is absent or unreadable looks like no other.
    """
    if picture is None:
        return np.empty(0, FEATURE)
    path = workspace.cache / "signatures" / picture.digest
    if path.exists():
        return np.fromfile(path, FEATURE)
    try:
        features = signature((photo or picture.open()).preview)
    except UnreadableImageError:
        return np.empty(0, FEATURE)
    with atomic_write(path) as file:
        file.write(features.tobytes())
    return features
