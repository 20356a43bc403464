"""The metrics, and the protocols that say how and at what size they are taken."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import cv2
import numpy as np
from PIL import Image

from ...core.arrays import RGB, Size
from ...core.errors import UnglassError
from ...core.extra import needs_extra
from ...core.metrics import gaussian_ssim, lmse, ncc, psnr, ssim

PERFECT_DB = 100.0  # in place of infinity, which neither JSON nor a mean can hold

Measure = Callable[[Sequence[RGB], RGB], list[float]]  # several results, against one truth


def _capped_psnr(result: RGB, truth: RGB) -> float:
    return min(psnr(result, truth), PERFECT_DB)


def _channel_psnr(result: RGB, truth: RGB) -> float:
    return fmean(map(_capped_psnr, cv2.split(result), cv2.split(truth)))


@dataclass(frozen=True)
class Protocol:
    description: str
    psnr: Callable[[RGB, RGB], float] = _capped_psnr
    ssim: Callable[[RGB, RGB], float] = ssim
    size: Size | None = None

    def sized(self, image: RGB) -> RGB:
        if not self.size:
            return image
        # Pillow's bilinear filter is the one that the thesis's program resizes with.
        return np.array(Image.fromarray(image).resize(self.size, Image.Resampling.BILINEAR))


PROTOCOLS = {
    "native": Protocol("PSNR over all channels, 7×7 uniform SSIM"),
    "errnet": Protocol("mean of per-channel PSNRs, 7×7 uniform SSIM", psnr=_channel_psnr),
    "thesis": Protocol("at 256×256, PSNR over all channels, 7×7 uniform SSIM", size=(256, 256)),
    "gaussian": Protocol("PSNR over all channels, 11×11 Gaussian SSIM", ssim=gaussian_ssim),
}


@dataclass(frozen=True)
class Metric:
    label: str
    under: Callable[[Protocol], Measure]
    digits: int = 4
    sign: int = 1  # -1 where less is better
    min_px: int = 1
    is_network: bool = False


def _each(measure: Callable[[RGB, RGB], float]) -> Measure:
    return lambda results, truth: [measure(result, truth) for result in results]


@needs_extra("LPIPS")
def _lpips(_: Protocol) -> Measure:
    from .lpips import Lpips

    return Lpips().distances


# Most papers give LPIPS on AlexNet, whose values are lower, so the variant is part of the name.
METRICS = {
    "psnr": Metric("PSNR", lambda protocol: _each(protocol.psnr), digits=2),
    "ssim": Metric("SSIM", lambda protocol: _each(protocol.ssim), min_px=11),
    "lpips": Metric("LPIPS-VGG", _lpips, sign=-1, min_px=16, is_network=True),
    "ncc": Metric("NCC", lambda _: _each(ncc)),
    "lmse": Metric("LMSE", lambda _: _each(lmse), sign=-1, min_px=20),
}
DEFAULT_METRICS = ("psnr", "ssim", "ncc", "lmse")


def known_name(kind: str, word: str, known: Iterable[str]) -> str:
    """Return the protocol, metric or column that `word` names, in any letter case."""
    if (name := word.strip().lower()) not in (names := list(known)):
        raise UnglassError(f"There is no {kind} {word!r}. Choose from: {', '.join(names)}.")
    return name
