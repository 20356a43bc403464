"""The thesis's four losses, and the five ways in which its Table 3 combines them."""

from collections import defaultdict
from typing import Any, NamedTuple

from torch import Tensor, nn

from .networks import Student, Teacher

_MIMICKING_WEIGHT = _FIDELITY_WEIGHT = 0.3
_OTHER = {"reflection": "transmission", "transmission": "reflection"}


class Ablation(NamedTuple):
    teachers: tuple[str, ...]
    fidelity: bool


ABLATIONS = {
    "c1": Ablation((), fidelity=False),
    "c2": Ablation(("reflection",), fidelity=False),
    "c3": Ablation(("reflection",), fidelity=True),
    "c4": Ablation(("transmission",), fidelity=True),
    "c5": Ablation(("reflection", "transmission"), fidelity=True),
}


class Distillation(nn.Module):
    """Trains a student along with its teachers, which are of no use afterwards."""

    def __init__(self, student: Student, ablation: str) -> None:
        super().__init__()
        taught, self.fidelity = ABLATIONS[ablation]
        self.student = student
        self.teachers = nn.ModuleDict({name: Teacher(student.shape) for name in taught})

    def forward(self, blended: Tensor, transmission: Tensor) -> dict[str, Tensor]:
        """Return the losses, weighted. With two teachers, each loss is the sum of theirs."""
        blended, transmission = self.student.shrunk(blended), self.student.shrunk(transmission)
        truths = {"reflection": blended - transmission, "transmission": transmission}
        guesses = dict(zip(truths, self.student.separate(blended), strict=True))
        losses: dict[str, Any] = defaultdict(float)
        losses["content"] = sum(_l1(guesses[name].picture, truths[name]) for name in truths)
        for name, teacher in self.teachers.items():
            lesson = teacher(truths[name])
            losses["reconstruction"] += _l1(lesson.picture, truths[name])
            for learnt, taught in zip(guesses[name].features, lesson.features, strict=True):
                losses["mimicking"] += _MIMICKING_WEIGHT * _l1(learnt, taught.detach())
            if self.fidelity:
                whole = lesson.picture + guesses[_OTHER[name]].picture
                losses["fidelity"] += _FIDELITY_WEIGHT * _l1(whole, blended)
        return dict(losses)


def _l1(a: Tensor, b: Tensor) -> Tensor:
    # Autocast would have `l1_loss` copy both sets of features to fp32, and keep the copies.
    return (a - b).abs().mean().float()
