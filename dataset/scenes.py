"""The scenes of samples, by what their pictures show."""

from collections.abc import Sequence
from itertools import combinations
from tempfile import SpooledTemporaryFile

import numpy as np

from ..core.errors import UnreadableImageError
from ..core.files import cached
from ..core.image import Photo
from ..core.scenes import FEATURE, Groups, Signature, merge_scenes, signature
from .sample import Picture, Sample
from .workspace import Workspace

BLOCK_SAMPLES = 4000  # Two blocks are compared at a time, which takes about 50 kB a sample.
_HELD_BYTES = 100_000_000


class Signatures:
    """A list that moves to a temporary file as it grows, since a signature takes up to 18 kB."""

    def __init__(self) -> None:
        self._file, self._starts = SpooledTemporaryFile(_HELD_BYTES), [0]  # noqa: SIM115

    def append(self, signature: Signature) -> None:
        self._file.seek(self._starts[-1])
        self._starts.append(self._starts[-1] + self._file.write(signature.tobytes()))

    def __getitem__(self, index: int) -> Signature:
        start, end = self._starts[index : index + 2]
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


def link_scenes(
    samples: Sequence[Sample], signatures: Sequence[Signature] | Signatures
) -> list[Sample]:
    """Give one name to scenes that look alike: in two people's stores, or in a published set."""
    apart = {sample.scene for sample in samples if sample.scene_apart}
    indices, groups = range(len(samples)), Groups()
    blocks = [indices[start : start + BLOCK_SAMPLES] for start in indices[::BLOCK_SAMPLES]]
    for pair in combinations(blocks, min(2, len(blocks))):
        chosen = [index for block in pair for index in block]
        scenes = [groups.leader(samples[index].scene) for index in chosen]
        merged = merge_scenes([signatures[index] for index in chosen], scenes, apart)
        for scene, leader in zip(scenes, merged, strict=True):
            groups.join(scene, leader)
    return [sample.with_metadata(scene=groups.leader(sample.scene)) for sample in samples]
