import os
import sys
from importlib import import_module
from pathlib import Path

os.environ |= {"OPENBLAS_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
NAMES = (
    "commands",
    "tenfold",
    "verdict",
    "pack",
    "metrics",
    "scoring",
    "alignment",
    "faults",
    "audit",
    "hub",
    "faces",
    "card",
    "live",
    "loader",
    "panorama",
    "blend",
    "calibration",
    "training",
    "lite",
    "sweep",
    "zeroshot",
)

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # for the stand-ins and plain forms
import_module("benchmarks.harness")
for name in sys.argv[1:] or NAMES:
    if name not in NAMES:
        sys.exit(f"There is no benchmark {name!r}. Choose from {', '.join(NAMES)}.")
    print(f"\n## {name}", flush=True)
    import_module(f"benchmarks.{name}").main()
