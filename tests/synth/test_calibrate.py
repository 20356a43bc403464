import json

import cv2
import numpy as np
import pytest
from PIL import Image

from kit import capture, encode, exposed, light, run, scene
from unglass.core.errors import UnglassError
from unglass.synth.calibrate import calibrate
from unglass.synth.recipes.mix import read_mix
from unglass.synth.traits import measure_traits

SIZE = 540, 400


def glass(seed, strength=0.3, sigma=0.5, ghost=0, tint=(1, 1, 1), lit=1.0):
    """Return I and T, by other means than the recipe's."""
    t = scene(seed, SIZE) // 4 * 3
    behind = light(scene(seed + 500, SIZE)).mean(axis=2, keepdims=True) * tint
    behind = cv2.GaussianBlur(behind + 0.8 * np.roll(behind, ghost, axis=1), (0, 0), sigma)
    behind[round(lit * SIZE[1]) :] = 0
    behind *= strength / (1 - strength) * 0.9 * light(t).sum() / behind.sum()
    return exposed(0.9 * light(t) + behind), t


def lay(folder, pairs):
    for number, pair in enumerate(pairs):
        for name, image in zip(("blended", "transmission_layer"), pair, strict=True):
            (folder / name).mkdir(parents=True, exist_ok=True)
            (folder / name / f"{number}.jpg").write_bytes(encode(image))
    return folder


def test_planted_traits_are_measured():
    plain = measure_traits(*glass(0))
    assert plain["strength"] == pytest.approx(0.3, abs=0.04)
    assert (plain["ghost_percent"], plain["warmth_ev"]) == pytest.approx((0, 0), abs=0.1)
    assert measure_traits(*glass(0, sigma=5.4))["blur_percent"] == pytest.approx(1, abs=0.25)
    assert measure_traits(*glass(0, ghost=11))["ghost_percent"] == pytest.approx(2.04, abs=0.01)
    tinted = measure_traits(*glass(0, tint=(1, 2, 2)))
    assert (tinted["warmth_ev"], tinted["green_ev"]) == pytest.approx((-1, 0.5), abs=0.2)
    half = measure_traits(*glass(0, strength=0.15, lit=0.5))
    assert half["coverage"] / plain["coverage"] == pytest.approx(0.5, abs=0.15)
    assert measure_traits(*[np.zeros((400, 540, 3), np.uint8)] * 2) == {}


def test_the_fit_recovers_the_glass_and_leaves_the_test_split_alone(workspace, tmp_path):
    lay(tmp_path / "set/train", [glass(n, 0.3, ghost=11, tint=(1, 1.4, 2)) for n in range(6)])
    lay(tmp_path / "set/test", [glass(9, 0.05)])
    out = tmp_path / "glass.toml"
    done = run(
        "synth",
        "calibrate",
        tmp_path / "set",
        "--out",
        out,
        "--count",
        16,
        "--json",
        "--workspace",
        workspace.root,
    )
    result = json.loads(done.stdout)
    assert (result["count"], result["on_test"]) == (6, False)
    medians = {name: span.at(0.5) for name, span in read_mix(out)[0].ranges.items()}
    assert medians["strength"] == pytest.approx(0.3, abs=0.05)
    assert medians["ghost_percent"] == pytest.approx(2.04, abs=0.05)
    assert medians["warmth_ev"] == pytest.approx(-1, abs=0.3)
    assert medians["blur_percent"] < 0.25
    assert Image.open(result["plot"]).width > 1000
    with pytest.raises(UnglassError, match="1 flat pair"):  # It would have replaced the file.
        calibrate(tmp_path / "set/test", out, workspace=workspace)
    out.write_text(out.read_text() + "glass_mm = 4\n")
    with pytest.raises(UnglassError, match="edited"):
        calibrate(tmp_path / "set", out, workspace=workspace)


def test_it_refuses_too_few_pairs_and_another_s_file(workspace, tmp_path):
    data = lay(tmp_path / "set", [glass(0)])
    (tmp_path / "mine.toml").write_text("[linear]")
    for name, cause in [("a.toml", "1 flat pair"), ("mine.toml", "edited"), ("a.png", "End it in")]:
        with pytest.raises(UnglassError, match=cause):
            calibrate(data, tmp_path / name, workspace=workspace)
    assert (tmp_path / "mine.toml").read_text() == "[linear]"
    capture(workspace, [scene(0)])  # An unfinished triplet is no sample.
    with pytest.raises(UnglassError, match="0 flat pairs"):
        calibrate(workspace.captures, tmp_path / "a.toml", workspace=workspace)
