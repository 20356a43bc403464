"""The scenes of samples, by what their pictures show."""

from collections.abc import Sequence

import numpy as np

from ..core.errors import UnreadableImageError
from ..core.files import cached
from ..core.image import Photo
from ..core.scenes import FEATURE, Signature, merge_scenes, signature
from .sample import Picture, Sample
from .workspace import Workspace


def signature_of(
    picture: Picture | None, workspace: Workspace | None = None, photo: Photo | None = None
) -> Signature:
    """Return the signature of `picture`, through the workspace's cache if one is given.

    Pass its `photo` if that is decoded already. What cannot be read looks like nothing else.
    """
    if not picture:
        return np.empty(0, FEATURE)

    def make() -> bytes:
        return signature((photo or picture.open()).preview).tobytes()

    try:
        data = (
            cached(workspace.cache / "signatures" / picture.digest, make) if workspace else make()
        )
    except UnreadableImageError:
        data = b""
    return np.frombuffer(data, FEATURE)


def link_scenes(samples: Sequence[Sample], signatures: Sequence[Signature]) -> list[Sample]:
    """Give one name to scenes that look alike: in two people's stores, or in a published set."""
    apart = {sample.scene for sample in samples if sample.scene_apart}
    scenes = merge_scenes(signatures, [sample.scene for sample in samples], apart)
    return [
        sample if sample.metadata.scene == scene else sample.with_metadata(scene=scene)
        for sample, scene in zip(samples, scenes, strict=True)
    ]
