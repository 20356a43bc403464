"""What is seen of a sample: a panorama's view of the glass, at the protocol's size."""

from dataclasses import dataclass
from typing import Self

from ...core.arrays import RGB, Size, size_of
from ...core.errors import UnglassError
from ...core.sphere import view
from ...dataset.sample import Sample
from .protocols import Protocol

VIEW_PX, VIEW_DEG = 512, 90


@dataclass(frozen=True)
class Frame:
    stored: Size
    pose: tuple[float, float] | None
    protocol: Protocol

    @classmethod
    def of(cls, sample: Sample, stored: Size, protocol: Protocol) -> Self:
        return cls(stored, facing(sample), protocol)

    @property
    def sizes(self) -> list[Size]:
        """A picture's size as it is stored, and after each step. The last is what is scored."""
        steps = self.stored, self.pose and (VIEW_PX, VIEW_PX), self.protocol.size
        return [size for size in steps if size]

    def check(self, size: Size, name: str) -> None:
        if size not in self.sizes:
            wanted = " or ".join(dict.fromkeys(map(in_words, self.sizes)))
            raise UnglassError(
                f"{name} is {in_words(size)}, and must be {wanted}. Make it again at that size."
            )

    def show(self, image: RGB, name: str) -> RGB:
        """Take a picture through the steps that it has not been through yet."""
        self.check(size_of(image), name)
        if self.pose and size_of(image) == self.stored:
            image = view(image, *self.pose, VIEW_DEG, VIEW_PX)
        return self.protocol.sized(image)


def facing(sample: Sample) -> tuple[float, float] | None:
    """Return the yaw and pitch of the view that a sample is scored in, if it is not whole."""
    return sample.pose if sample.metadata.projection == "equirect" else None


def in_words(size: Size) -> str:
    return f"{size[0]}×{size[1]}"
