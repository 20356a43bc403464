"""What lies beside a folder of panoramas: `glass_mask/`, and their poses in `glass.json`."""

from dataclasses import replace
from pathlib import PurePosixPath
from typing import Annotated

import msgspec

from ..core.errors import UnglassError
from ..core.words import Role
from .sample import Picture, Sample
from .schema import MASK
from .tree import Tree

POSES = "glass.json"


class _Pose(msgspec.Struct):
    yaw_deg: Annotated[float, msgspec.Meta(ge=-360, le=360)]
    pitch_deg: Annotated[float, msgspec.Meta(ge=-90, le=90)] = 0
    fov_deg: Annotated[float, msgspec.Meta(gt=0, lt=180)] | None = None


def without_masks(tree: Tree) -> Tree:
    return {path: picture for path, picture in tree.items() if path.parent.name != MASK}


def with_glass(samples: list[Sample], tree: Tree) -> list[Sample]:
    """Give each sample the mask and the pose that are named as its blended file is."""
    poses = {
        path.parent / stem: pose
        for path, file in tree.items()
        if path.name == POSES
        for stem, pose in _read_poses(file).items()
    }

    def described(sample: Sample) -> Sample:
        if Role.BLENDED not in sample.pictures:
            return sample
        path = PurePosixPath(sample.pictures[Role.BLENDED].name)
        sample = replace(sample, mask=tree.get(path.parent.parent / MASK / f"{path.stem}.png"))
        if pose := poses.get(path.parent.parent / path.stem):
            angles = {f"glass_{name}": v for name, v in msgspec.structs.asdict(pose).items()}
            return sample.with_metadata(projection="equirect", **angles)
        return sample

    return list(map(described, samples))


def _read_poses(file: Picture) -> dict[str, _Pose]:
    try:
        return msgspec.json.decode(file.read().decode("utf-8-sig"), type=dict[str, _Pose])
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        raise UnglassError(
            f"Cannot read {file.origin}: {error}. "
            'It is UTF-8 JSON such as {"hall": {"yaw_deg": 30, "pitch_deg": 0}}.'
        ) from None
