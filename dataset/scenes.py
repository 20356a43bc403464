"""The scenes of samples, by what their pictures show."""

from array import array
from collections.abc import Sequence
from tempfile import SpooledTemporaryFile

import numpy as np

from ..core.errors import UnreadableImageError
from ..core.files import cached
from ..core.image import Photo
from ..core.scenes import FEATURE, Signature, merge_scenes, signature
from .sample import Picture, Sample
from .workspace import Workspace

_HELD_BYTES = 20_000_000


class Signatures(Sequence[Signature]):
    """A list that moves to a temporary file as it grows, since a signature takes up to 18 kB."""

    def __init__(self) -> None:
        self._file, self._starts = SpooledTemporaryFile(_HELD_BYTES), array("q", [0])  # noqa: SIM115

    def append(self, signature: Signature) -> None:
        self._file.seek(self._starts[-1])
        self._starts.append(self._starts[-1] + self._file.write(signature.tobytes()))

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, index: int) -> Signature:  # type: ignore[override]
        start, end = self._starts[index], self._starts[index + 1]
        self._file.seek(start)
        return np.frombuffer(self._file.read(end - start), FEATURE)

    def close(self) -> None:
        self._file.close()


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
