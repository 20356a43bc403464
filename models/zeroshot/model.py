"""`zeroshot` as those who score or run it see it: pictures in, pictures of the same size out."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import cast

import cv2
import numpy as np
from torch import Tensor

from ...core.arrays import RGB, Array, size_of
from ...core.image import fit, resize
from ...core.panorama import Panorama
from ...core.progress import ticking
from ...core.sphere import view
from ...dataset.sample import Sample
from ..model import Pose, Prediction, ReflectionKind, Stopped
from ..seen import Seen
from ..subtract import USED_B, reflection_shot
from ..sweep.search import find_pose
from ..trained import NotFiniteError, Trained, best_device
from ..views import pasted
from .matching import candidates
from .networks import AutoEncoder
from .separation import Separation
from .settings import MIN_PX, default_preset, parse_options

# From the transmission and the reflection at the working size, the prediction at full size.
Enlarge = Callable[[RGB, RGB], Prediction]


class ZeroShot:
    """`options` are the words after MODEL's colons. `run` has a pre-trained auto-encoder."""

    reflection_kind: ReflectionKind = "layer"

    def __init__(self, options: Sequence[str] = (), run: Trained | None = None) -> None:
        # A narrow auto-encoder does not make the paper's method, on any device.
        default = "quick" if run and run.preset == "quick" else default_preset(best_device())
        self.preset, self.settings = parse_options(options, default)
        self.name, self.seen, self._run = "zeroshot", Seen(), None
        if run and isinstance(run.network, AutoEncoder):
            self.name, self.seen, self._run = run.name, run.seen, run
            if run.network.width != self.settings.width:
                self.preset += f" at width {run.network.width}"
        self.version = repr((self.settings, run and run.version))

    @property
    def _auto_encoder(self) -> AutoEncoder | None:
        """It stays within its run, which moves it to the device of whatever unpickles it."""
        return cast(AutoEncoder, self._run.network) if self._run else None

    def clean(self, panorama: Panorama, pose: Pose | None = None) -> Prediction:
        """Clean the 90° view that faces the glass, all of which is taken to be glass."""
        sphere, size_px = panorama.pixels, self.settings.size_px
        if (pose := pose or find_pose(panorama)) is None:
            return Prediction(sphere, np.zeros_like(sphere))
        small = resize(sphere, fit(size_of(sphere), 4 * size_px))  # Else the views would alias.
        glass = view(small, *pose, 90, size_px)

        def enlarge(transmission: RGB, reflection: RGB) -> Prediction:
            return Prediction(
                pasted(sphere, pose, glass, transmission),
                pasted(np.zeros_like(sphere), pose, np.zeros_like(glass), reflection),
                pose=pose,
            )

        choices = candidates(small, pose, size_px, self.settings.max_parallax)
        return self._separate(glass, choices, enlarge)

    def predict(self, blended: RGB, sample: Sample | None = None) -> Prediction:
        """Clean a flat picture. Its B is the only candidate, since it needs no aligning."""
        size = size_of(blended)
        width, height = (max(side, MIN_PX) for side in fit(size, self.settings.size_px))
        shot = reflection_shot(self.name, sample, (width, height))
        glass = resize(blended, (width, height))

        def enlarge(transmission: RGB, reflection: RGB) -> Prediction:
            change = cv2.resize(np.subtract(transmission, glass, dtype=np.int16), size)
            cleaned = cv2.add(blended, change, dtype=cv2.CV_8U)
            return Prediction(cleaned, cv2.resize(reflection, size), notes=(USED_B,))

        return self._separate(glass, shot[None], enlarge)

    def _separate(self, glass: RGB, choices: Array, enlarge: Enlarge) -> Prediction:
        settings, separation, notes = self.settings, None, list[str]()

        def result() -> Prediction:
            layers = separation and separation.layers
            pictures = map(_to_picture, layers[:2]) if layers else (glass, np.zeros_like(glass))
            prediction = enlarge(*pictures)
            return replace(prediction, notes=(*prediction.notes, *notes))

        try:
            separation = Separation(glass, choices, settings, self._auto_encoder)
            if not separation.is_warm():
                _work_through(separation.warm_up(), "Warming up", settings.warmup_steps)
                notes += ["warmed up further"] if self._auto_encoder else []
            _work_through(separation.steps(), "Separating", settings.steps)
        except KeyboardInterrupt:
            notes.append("stopped early")
            raise Stopped(result()) from None
        return result()


def _work_through(steps: Iterable[object], label: str, total: int) -> None:
    start = time.monotonic()
    with ticking() as tick:
        for done, _ in enumerate(steps, 1):
            left = timedelta(seconds=round((time.monotonic() - start) / done * (total - done)))
            tick(f"{label}: step {done:,} of {total:,}, {left} left", done / total)


def _to_picture(layer: Tensor) -> RGB:
    if not layer.isfinite().all():
        raise NotFiniteError("zeroshot diverged on this picture. Add :seed=1 to the model's name.")
    return layer[0].permute(1, 2, 0).mul(255).clamp(0, 255).round().byte().cpu().numpy()
