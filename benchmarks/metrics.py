"""PSNR with SSIM at 540×400, against scikit-image. One thread."""

import cv2
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from unglass.core.metrics import psnr, ssim

from .harness import side_by_side
from .real import pairs


def ours(a, b):
    return psnr(a, b), ssim(a, b)


def theirs(a, b):
    return peak_signal_noise_ratio(a, b), structural_similarity(a, b, channel_axis=2)


def main():
    cv2.setNumThreads(1)
    images = [pair.pixels()[::2] for pair in pairs() if pair.part == "wild"]
    gap = max(
        abs(x - y) for pair in images for x, y in zip(ours(*pair), theirs(*pair), strict=True)
    )
    seconds = side_by_side(
        {f: lambda f=f: [f(*pair) for pair in images] for f in (ours, theirs)}, 5
    )
    mine, peer = (1000 * seconds[f] / len(images) for f in (ours, theirs))
    print(f"{mine:.1f} ms against {peer:.1f} ms: {peer / mine:.1f} times; largest gap {gap:.0e}")
