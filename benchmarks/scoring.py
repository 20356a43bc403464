"""`models eval` on SIR2, against a plain script and against decoding alone. One thread."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from unglass.core.words import Role
from unglass.dataset.resolve import resolve
from unglass.models.scoring.evaluate import evaluate

from .harness import side_by_side
from .real import DATA

SUBSET = "wild"


def decode(paths):
    return [np.asarray(Image.open(path).convert("RGB")) for path in paths]


def decode_all(files):
    for paths in files:
        decode(paths)


def plain(files):
    """Return the last picture's mean PSNR and SSIM. Like ours, it scores doing nothing too."""
    scores = []
    for truth, *results in map(decode, files):
        scores.append(
            [
                (peak_signal_noise_ratio(truth, r), structural_similarity(truth, r, channel_axis=2))
                for r in results
            ]
        )
    return np.mean(scores, axis=0)[-1]


def ours(model, **options):
    [result] = evaluate(model, DATA / "sir2", split=SUBSET, workers=1, **options)
    return list(result.summary().mean.values())


def compare(name, model, files):
    two = {"metrics": ["psnr", "ssim"]}
    gap = np.abs(plain(files) - ours(model, **two)).max()
    jobs = {
        "ours": lambda: ours(model, **two),
        "four": lambda: ours(model),
        "plain": lambda: plain(files),
        "decode": lambda: decode_all(files),
    }
    ms = {job: 1000 * seconds / len(files) for job, seconds in side_by_side(jobs, 3).items()}
    print(
        f"{name}: {ms['ours']:.1f} ms a sample for PSNR and SSIM, {ms['four']:.1f} with NCC and "
        f"LMSE. The script takes {ms['plain']:.1f}, {ms['plain'] / ms['ours']:.1f} times as long; "
        f"decoding alone {ms['decode']:.1f}. Largest gap {gap:.0e}."
    )


def main():
    cv2.setNumThreads(1)
    samples = resolve(DATA / "sir2", split=SUBSET).samples
    files = [[s.pictures[r].origin for r in (Role.TRANSMISSION, Role.BLENDED)] for s in samples]
    compare("input", "input", files)
    with tempfile.TemporaryDirectory() as folder:
        for sample, paths in zip(samples, files, strict=True):
            paths.append(Path(folder, f"{sample.id}.png"))
            Image.fromarray(decode(paths[1:2])[0] // 16 * 15).save(paths[2], compress_level=1)
        compare("outputs:", f"outputs:{folder}", files)
