import numpy as np
import pytest
import skimage.data

from standins.methods import lay_out
from unglass.models.scoring.evaluate import evaluate
from unglass.models.scoring.formats import to_csv, to_latex, to_text
from unglass.models.scoring.lpips import Lpips

# The known answers are those of the authors' `lpips` 0.1.4, with net="vgg" and the same backbone.
FACE, CUP = skimage.data.astronaut()[40:141, 170:320], skimage.data.coffee()[100:201, 200:350]
BLEND = FACE // 4 * 3 + CUP // 4


pytestmark = pytest.mark.usefixtures("online")  # for VGG-16


def test_it_agrees_with_its_authors():
    lpips = Lpips()
    found = lpips.distances([BLEND, CUP, np.zeros_like(FACE), FACE], FACE)
    assert found == pytest.approx([0.1324383, 0.8723463, 0.7503414, 0], abs=1e-5)
    assert lpips.distances([FACE[:16, :16]], CUP[:16, :16]) == pytest.approx([0.6907955], abs=1e-5)


def test_tiles_change_nothing():
    a, b = skimage.data.coffee()[100:135, :451], skimage.data.chelsea()[100:135]
    whole, tiled = Lpips(), Lpips(tile_px=160)
    assert tiled.distances([a], b) == pytest.approx([0.7268112], abs=1e-6)
    a, b = np.rot90(a), np.rot90(b)
    assert tiled.distances([a], b) == pytest.approx(whole.distances([a], b), abs=1e-6)


def test_every_result_names_the_variant(tmp_path):
    lay_out(tmp_path, {"a": (BLEND, None, FACE)})
    results = evaluate("input", tmp_path, metrics=["lpips"])
    told = results[0].to_json()
    assert told["mean"] == pytest.approx({"lpips": 0.1324383}, abs=1e-5)
    assert told["metrics"] == {"lpips": "LPIPS-VGG"}
    assert all("LPIPS-VGG" in write(results) for write in (to_text, to_latex))
    assert ",lpips_vgg," in to_csv(results)
