"""A method whose answers a test dictates, and small sets of pictures to score it on."""

from collections.abc import Callable
from dataclasses import dataclass, field

from kit import encode, triplet
from unglass.models.model import Prediction
from unglass.models.seen import Seen

SIZE = (64, 48)
BERKELEY = ("blended", None, "transmission_layer")
NRD = ("NCCU_I", "NCCU_R", "NCCU_T")  # Its B is a mirror's.


@dataclass
class Scripted:
    predict: Callable = lambda blended, sample: Prediction(blended // 8 * 7)
    name: str = "dimmer"
    preset: str | None = "narrow"
    reflection_kind: str | None = None
    seen: Seen = field(default_factory=Seen)


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode(image, "PNG"))


def lay_out(folder, triplets=None, layout=BERKELEY):
    """Write I, B and T under each name, by default for three scenes, and return them."""
    triplets = triplets or {name: triplet(seed, SIZE) for seed, name in enumerate("abc")}
    for name, images in triplets.items():
        for part, image in zip(layout, images, strict=True):
            if part:
                save(folder / part / f"{name}.png", image)
    return triplets
