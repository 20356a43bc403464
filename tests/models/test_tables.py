import csv
import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image
from playwright.sync_api import sync_playwright

from kit import difference, run, triplet
from standins.methods import SIZE, Scripted, lay_out
from unglass.models.lite.model import SHIPPED
from unglass.models.model import Prediction
from unglass.models.scoring.evaluate import evaluate
from unglass.models.scoring.formats import to_csv, to_latex, to_markdown, to_text
from unglass.models.scoring.gallery import write_gallery

ODD = "=[a](b) | <i>*c*</i> 50% $x_1$ \\d \x1b[2J\ne"
SHARES = [0.5, 0.1, 0.9, 0.3, 0.7, 0.2, 0.8]  # of the reflection that each sample loses
SHOTS = {n: triplet(n, SIZE) for n in range(len(SHARES))}
WITHOUT_TORCH = """
import sys
sys.modules.update(dict.fromkeys(["torch", "accelerate"]))
from unglass.models.cli import app
app()
"""


def lessen(blended, sample):
    n = int(sample.id[-1])
    result = blended + SHARES[n] * (SHOTS[n][2] - blended.astype(float))
    return Prediction(np.uint8(result.round()), tiled=n == 3, notes=("used B",))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private")
    lay_out(folder / "set", SHOTS)
    shutil.copytree(folder / "set/blended", folder / "out")
    return folder


@pytest.fixture(scope="module")
def results(folder):
    models = [Scripted(lessen, ODD), f"outputs:{folder}/out", "input"]
    return evaluate(models, folder / "set", protocol="errnet", by="source", examples=2)


def page(results, folder):
    write_gallery(results, folder / "page.html")
    return (folder / "page.html").read_text("utf-8")


def test_every_format_states_the_setting_and_no_local_path(results, folder):
    summary, revision = results[0].summary(), results[0].setting.revision
    gain = summary.gain["psnr"]
    facts = ["7 samples, split test, config default", revision, "Protocol errnet", "narrow"]
    facts += ["Tiled", "yes", "unknown", "used B", "over 7 scenes", f"{gain.mean:+.2f}"]
    facts += [
        f"{v:.2f}" for v in (summary.mean["psnr"], summary.input["psnr"], gain.high - gain.mean)
    ]
    for text in (to_text(results), to_markdown(results), to_latex(results), page(results, folder)):
        assert [fact for fact in facts if fact not in text] == []
        assert "private" not in text
    assert "private" not in to_csv(results) + json.dumps([r.to_json() for r in results])


def test_the_csv_has_a_whole_row_for_each_model_and_sample(results):
    rows = list(csv.DictReader(io.StringIO(to_csv(results))))
    assert len(rows) == 21
    stated = {"id": "set-3", "protocol": "errnet", "config": "default", "split": "test"}
    stated |= {"count": "7", "preset": "narrow", "tiled": "True", "by_source": "set"}
    assert (stated | {"revision": results[0].setting.revision}).items() <= rows[3].items()
    scores = results[0].rows[3].transmission
    assert float(rows[3]["psnr"]) == scores.model["psnr"]
    assert float(rows[3]["input_ssim"]) == scores.input["ssim"]


def test_names_stay_text(results, folder):
    assert "\x1b" not in to_text(results) + to_markdown(results) + to_latex(results)
    assert "\n'=[a](b)" in to_csv(results)
    rendered = MarkdownIt().enable("table").render(to_markdown(results))
    assert "<td>=[a](b) | &lt;i&gt;*c*&lt;/i&gt; 50% $x_1$ \\d ?[2J e</td>" in rendered
    assert r"\textless{}/i\textgreater{} 50\% \$x\_1\$ \textbackslash{}d" in to_latex(results)
    assert to_latex(results).isascii()
    assert "<i>" not in page(results, folder)


def test_the_best_and_worst_are_kept_with_their_own_pictures(results):
    assert [SHARES[example.index] for example in results[0].examples] == [0.9, 0.8, 0.2, 0.1]
    for example in results[0].examples:
        truth = Image.open(io.BytesIO(example.truth))
        assert min(SHOTS, key=lambda n: difference(truth, SHOTS[n][2])) == example.index


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_sliders_work_on_a_narrow_screen(results, folder):
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        tab = browser.new_page(viewport={"width": 360, "height": 800})
        tab.set_content(page(results, folder))
        assert tab.evaluate("document.documentElement.scrollWidth") == 360
        assert tab.locator("figcaption b").all_inner_texts()[:4] == [f"set-{n}" for n in "2615"]
        stage = tab.locator(".stage").first
        stage.locator("input").press("Home")
        assert "100%" in stage.locator(".input").evaluate("e => getComputedStyle(e).clipPath")
        tab.check("#beside-truth")
        assert not stage.locator(".input").is_visible()


def without_torch(folder, *arguments):
    words = [sys.executable, "-c", WITHOUT_TORCH, *arguments]
    return subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=120)


def test_the_command_writes_every_format_without_torch(folder):
    files = {"--csv": "a.csv", "--markdown": "a.md", "--latex": "a.tex", "--html": "a.html"}
    options = [word for pair in files.items() for word in pair]
    done = without_torch(folder, "eval", "input, outputs:out", "set", "--json", *options)
    nothing, copies = json.loads(done.stdout)["results"]
    assert (copies["data"], copies["count"], copies["protocol"]) == ("set", 7, "native")
    assert copies["mean"] == copies["input"] == nothing["mean"]
    assert copies["gain"]["psnr"] == {"mean": 0, "low": 0, "high": 0}
    assert copies["samples"][0]["psnr"] == nothing["samples"][0]["input"]["psnr"]
    assert all("outputs:out" in (folder / name).read_text("utf-8") for name in files.values())
    assert not (folder / "unglass-data").exists()


@pytest.mark.parametrize(
    "words", ["eval input set --metrics lpips", "eval run set", "train distill set"]
)
def test_what_needs_torch_says_what_to_install(folder, words):
    config = shutil.copytree(SHIPPED, folder / "run", dirs_exist_ok=True) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"method": "distill"}))
    done = without_torch(folder, *words.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.endswith("pip install '.[models]'\n")


def test_the_command_never_writes_over_its_input(folder):
    (ids := folder / "ids.csv").write_text("set-1")
    done = run("models", "eval", "input", folder / "set", "--ids", ids, "--csv", ids)
    assert (done.returncode, ids.read_text()) == (2, "set-1")
