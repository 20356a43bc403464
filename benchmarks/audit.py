"""The audit and its page on the real sets, against decoding alone."""

from pathlib import Path

import cv2

from .harness import alone
from .real import DATA


def main():
    for data in (DATA / "sir2", DATA / "berkeley"):
        page = Path("build", f"audit-{data.name}.html")  # kept, to open in a browser
        page.unlink(missing_ok=True)
        results = {job.__name__: alone(job, data, page) for job in (decode, audit_with_page)}
        figures = ", ".join(f"{job} {s:.1f} s ({mb:.0f} MB)" for job, (s, mb) in results.items())
        print(f"{data.name}: {figures}; the page is {page.stat().st_size / 1e6:.0f} MB")


def decode(data, page):
    from unglass.core.parallel import parallel_map

    paths = [str(path) for path in data.rglob("*.*")]
    return lambda: sum(image.size for image in parallel_map(cv2.imread, paths))


def audit_with_page(data, page):
    from unglass.dataset.audit import audit_dataset
    from unglass.dataset.audit_page import write_audit_page

    return lambda: write_audit_page(audit_dataset(data), page)
