"""The audit and its page, on the real sets and on 10,000 pairs, against decoding alone."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

from .harness import alone
from .real import DATA


def main():
    with tempfile.TemporaryDirectory() as folder:
        many = Path(folder, "many")
        write_pairs(many, 10_000)
        for data in (DATA / "sir2", DATA / "berkeley", many):
            page = Path("build", f"audit-{data.name}.html")  # kept, to open in a browser
            results = {job.__name__: alone(job, data, page) for job in (decode, audit_with_page)}
            figures = ", ".join(
                f"{job} {s:.1f} s ({mb:.0f} MB)" for job, (s, mb) in results.items()
            )
            print(
                f"{data.name}: {figures}; the page is {page.stat().st_size / 1e6:.0f} MB",
                flush=True,
            )


def write_pairs(folder, count):
    """Blend the ordinary photos into 288×216 pairs. Every twentieth T is shifted."""
    paths, rng = sorted((DATA / "photos").rglob("*.*")), np.random.default_rng(0)
    for name in ("blended", "transmission_layer"):
        (folder / name).mkdir(parents=True)
    for index in range(count):
        scene, behind = (cv2.resize(cv2.imread(str(p)), (288, 216)) for p in rng.choice(paths, 2))
        blended = cv2.addWeighted(scene, 0.9, cv2.blur(behind, (7, 7)), 0.15, 0)
        cv2.imwrite(str(folder / "blended" / f"{index}.jpg"), blended)
        shifted = np.roll(scene, 3 * (index % 20 == 0), axis=1)
        cv2.imwrite(str(folder / "transmission_layer" / f"{index}.jpg"), shifted)


def decode(data, page):
    from unglass.core.parallel import parallel_map

    paths = [str(path) for path in data.rglob("*.*")]
    return lambda: sum(image.size for image in parallel_map(cv2.imread, paths))


def audit_with_page(data, page):
    from unglass.dataset.audit import audit_dataset
    from unglass.dataset.audit_page import write_audit_page

    return lambda: write_audit_page(audit_dataset(data), page)
