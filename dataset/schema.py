"""The columns that every shard of every dataset has."""

import json
from collections.abc import Mapping
from typing import Any

import msgspec
import pyarrow as pa
from msgspec.structs import asdict

from ..core.words import Role
from .sample import Sample

FORMAT_VERSION = 1
MASK = "glass_mask"
IMAGES = (*Role, MASK)

_IMAGE = pa.struct({"bytes": pa.binary(), "path": pa.string()})
_TEXT, _NUMBER, _FLAG = pa.string(), pa.float64(), pa.bool_()

COLUMNS: dict[str, tuple[Any, str]] = {
    "id": (_TEXT, "Unique, and safe as a file name"),
    "blended": (_IMAGE, "I: through the glass"),
    "reflection": (_IMAGE, "B: with a backing behind the glass, so only the reflection is left"),
    "transmission": (_IMAGE, "T: with the glass taken away"),
    "reflection_kind": (
        _TEXT,
        "`mirror`: the reflected scene at full strength; `black`: as the glass weakens it; "
        "`layer`: synthetic, as mixed in; `scene`: synthetic, before it was weakened",
    ),
    "scene": (_TEXT, "Shared by the samples whose transmissions show the same thing"),
    "location": (_TEXT, "Where it was shot"),
    "source": (_TEXT, "`capture`, the command that made it, or the set that it was imported from"),
    "subset": (_TEXT, "The part of that set, or the recipe"),
    "simulated": (_FLAG, "Made by the simulated rig, not by a camera"),
    "projection": (_TEXT, "`flat` or `equirect`"),
    "width_px": (pa.int32(), "Of I, upright, as shot"),
    "height_px": (pa.int32(), "Of I, upright, as shot"),
    "camera": (_TEXT, "Make and model"),
    "exposure_s": (_NUMBER, "I's shutter time"),
    "f_number": (_NUMBER, "I's aperture"),
    "iso": (_NUMBER, "I's sensitivity"),
    "focal_mm": (_NUMBER, "I's focal length"),
    "reflection_ev": (_NUMBER, "How many stops more exposure B was given than I"),
    "glass_mm": (_NUMBER, "Thickness of the glass"),
    "shift_px": (_NUMBER, "Mean displacement of T from I as shot, at the corners and centre"),
    "matrix": (pa.list_(pa.list_(_NUMBER)), "2×3; maps a pixel of T to its place in I, as shot"),
    "gain_ev": (_NUMBER, "The scene's brightness in I over that in T, in stops"),
    "reflection_strength": (_NUMBER, "The reflection's share of I's light, from 0 to 1"),
    "reflection_blur_px": (_NUMBER, "Gaussian σ of the reflection's strongest edges"),
    "psnr": (
        _NUMBER,
        "Of I against T as shot, in dB; above 1200 px, of reduced copies; "
        "of a panorama, in the view that faces the glass",
    ),
    "ssim": (_NUMBER, "Of I against T, likewise"),
    "accepted": (_FLAG, "It failed a check, and the photographer kept it all the same"),
    "tags": (pa.list_(_TEXT), "The photographer's labels"),
    "findings": (_TEXT, "JSON: what the checks found"),
    "synthesis": (_TEXT, "JSON: how a synthetic sample was made"),
    MASK: (_IMAGE, "Of a panorama: white where the glass is"),
    "glass_yaw_deg": (_NUMBER, "Of a panorama: how far right of its centre the glass is"),
    "glass_pitch_deg": (_NUMBER, "Of a panorama: how far above its centre the glass is"),
    "glass_fov_deg": (_NUMBER, "Of a panorama: the angle that the glass spans"),
}

# `datasets` infers every other feature from its Arrow type.
_FEATURES = {"info": {"features": {name: {"_type": "Image"} for name in IMAGES}}}
SCHEMA = pa.schema(
    {name: kind for name, (kind, _) in COLUMNS.items()},
    metadata={
        "huggingface": json.dumps(_FEATURES),
        "unglass": json.dumps({"format_version": FORMAT_VERSION}),
    },
)


def to_row(sample: Sample, images: Mapping[Role, bytes], mask: bytes | None) -> dict[str, Any]:
    row = {"id": sample.id, **asdict(sample.metadata), **asdict(sample.report)}
    row["findings"] = msgspec.json.encode(sample.report.findings).decode()
    for name, data in [*images.items(), *([(MASK, mask)] if mask else [])]:
        suffix = "png" if data.startswith(b"\x89PNG") else "jpg"
        row[name] = {"bytes": data, "path": f"{sample.id}-{name}.{suffix}"}
    return row
