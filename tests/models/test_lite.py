import json
import pickle
import subprocess
import sys

import cv2
import numpy as np
import pytest
import safetensors.torch
import torch
from msgspec.structs import replace
from torch.nn import functional
from typer.testing import CliRunner

from kit import encode, photograph, through_glass
from standins.methods import lay_out
from unglass.core.errors import UnglassError
from unglass.core.files import digest
from unglass.core.image import read_image
from unglass.core.metrics import psnr, ssim
from unglass.dataset.hub.weights import fetch_weights
from unglass.models.checkpoint import FILES, Checkpoint
from unglass.models.cli import app
from unglass.models.lite.backbone import PRETRAINED, Backbone
from unglass.models.lite.curves import apply_curves, view_of
from unglass.models.lite.model import GRAPH, SHIPPED
from unglass.models.lite.muon import Muon, orthogonal
from unglass.models.lite.network import corrected
from unglass.models.lite.objective import varied
from unglass.models.lite.ship import ship, weightless_graph
from unglass.models.load import load_model
from unglass.models.seen import Seen
from unglass.models.trained import load_network, load_trained, to_safetensors, to_tensor
from unglass.models.training.state import STATE_FILE, State
from unglass.models.training.train import train

SCENES = ("astronaut", "coffee", "chelsea", "rocket")
SMALL = {"batch_size": 4, "crop_px": 64, "device": "cpu", "workers": 1}


@pytest.fixture(scope="module")
def lite():
    return load_model("lite")


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    """Glass that `lite` has never met: it adds a red glow."""
    folder, shots = tmp_path_factory.mktemp("pairs"), [photograph(n, (96, 72)) for n in SCENES]
    for split, scenes in {"train": shots[:3], "validation": shots[3:]}.items():
        glowing = [(cv2.add(t, (50, 0, 0, 0)), None, t) for t in scenes]
        lay_out(folder / split, {f"{split}{n}": each for n, each in enumerate(glowing)})
    return folder


def test_the_package_s_own_weights_are_small():
    assert (
        sum(weight.numel() for weight in load_network(Checkpoint.read(SHIPPED)).parameters()) <= 5e6
    )
    assert sum(path.stat().st_size for path in (GRAPH, *SHIPPED.iterdir())) <= 10e6


def test_it_weakens_a_reflection_and_spares_a_clean_photo(lite):
    # It was trained on none of these.
    clean = [photograph(name) for name in SCENES]
    gains = []
    for t, behind in zip(clean, np.roll(clean, 1, 0), strict=True):
        blended = through_glass(t, cv2.GaussianBlur(behind, (0, 0), 4))[0]
        result = lite.predict(blended).transmission
        gains.append([measure(result, t) - measure(blended, t) for measure in (psnr, ssim)])
    assert (np.mean(gains, 0) > (1, 0)).all()
    assert np.mean([psnr(lite.predict(t).transmission, t) for t in clean]) > 33


@pytest.mark.parametrize("size", [(480, 360), (208, 208), (333, 1001), (2000, 31), (1, 1)])
def test_without_torch_it_gives_what_it_gives_with_it(lite, size):
    blended = through_glass(photograph(size=size), photograph("coffee", size))[0]
    ours, theirs = (
        m.predict(blended).transmission for m in (lite, load_trained(Checkpoint.read(SHIPPED), ""))
    )
    assert (ours.shape, ours.dtype) == (blended.shape, np.uint8)
    assert np.abs(ours.astype(int) - theirs).mean() < 0.15


def test_the_graph_in_the_package_is_the_network_s(lite, monkeypatch, tmp_path):
    from unglass.models.lite import model

    blended = photograph()
    expected = lite.predict(blended).transmission
    (fresh := tmp_path / "network.onnx").write_bytes(weightless_graph())
    assert b"lite" not in fresh.read_bytes() + GRAPH.read_bytes()  # as a source's path would have
    monkeypatch.setattr(model, "GRAPH", fresh)
    monkeypatch.setattr(model, "_session", model._session.__wrapped__)
    assert np.abs(lite.predict(blended).transmission.astype(int) - expected).max() <= 1


def test_it_can_be_sent_to_another_process(lite):
    twin, blended = pickle.loads(pickle.dumps(lite)), photograph()
    assert (twin.predict(blended).transmission == lite.predict(blended).transmission).all()


def test_a_photo_is_cleaned_without_torch_and_without_reports(tmp_path):
    (tmp_path / "a.jpg").write_bytes(encode(photograph()))
    program = (
        "import os, sys; sys.modules.update(dict.fromkeys(['torch', 'onnx', 'accelerate']));"
        "os.environ.pop('ORT_DISABLE_TELEMETRY', '');"
        "from unglass.models.removal.remove import remove;"
        "print(remove('a.jpg', 'out')[0].model, os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    said = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert said.split() == ["lite", "1"]


def test_curves_are_laid_band_by_band_as_they_are_at_once():
    rng = np.random.default_rng(0)
    for _ in range(12):
        height, width = np.exp(rng.uniform(0, 6.5, 2)).astype(int)
        picture = rng.integers(256, size=(height, width, 3), dtype=np.uint8)
        curves = rng.normal(0, 0.3, (*rng.integers(1, 40, 2), 6)).astype(np.float32)
        whole = corrected(
            to_tensor(picture[None], "cpu"), torch.tensor(curves).permute(2, 0, 1)[None]
        )
        expected = (255 * whole[0].permute(1, 2, 0).numpy()).clip(0, 255)
        assert np.abs(apply_curves(picture, curves) - expected).max() < 0.52


def test_a_veil_comes_off_the_shadows_and_an_edge_stays_sharp():
    picture = np.uint8([[[51] * 3, [51] * 3, [255] * 3]])
    curves = np.float32([[[-0.2] * 3 + [0.125] * 3]])
    assert apply_curves(picture, curves)[0, :, 0].tolist() == [20, 20, 204]  # 51·0.8 − 255·0.08


def test_a_view_has_about_the_same_area_whatever_the_picture():
    assert view_of(np.zeros((3024, 4032), np.uint8), 320).shape == (288, 384)
    for size in np.exp(np.random.default_rng(0).uniform(0, 8, (50, 2))).astype(int):
        height, width = view_of(np.zeros(size, np.uint8), 320).shape
        assert width % 32 == height % 32 == 0
        assert width * height == pytest.approx(320**2, rel=0.2)


def test_the_folded_backbone_is_resnet_18(online):
    stored = safetensors.torch.load_file(fetch_weights(PRETRAINED, "model.safetensors"))

    def layer(x, conv, norm, stride=1):
        weight, parts = stored[f"{conv}.weight"], ("running_mean", "running_var", "weight", "bias")
        x = functional.conv2d(x, weight, None, stride, weight.shape[2] // 2)
        return functional.batch_norm(x, *(stored[f"{norm}.{part}"] for part in parts))

    pictures = torch.randn(1, 3, 64, 96, generator=torch.manual_seed(0))
    # The one difference: the pooling is centred on each 4×4 cell, and not on its corner.
    first = layer(functional.pad(pictures, (0, 2, 0, 2)), "conv1", "bn1", 2).relu()
    x = functional.max_pool2d(first, 3, 2)
    for name in (f"layer{stage}.{block}" for stage in (1, 2, 3) for block in (0, 1)):
        stride = 2 if f"{name}.downsample.0.weight" in stored else 1
        skip = layer(x, f"{name}.downsample.0", f"{name}.downsample.1", 2) if stride > 1 else x
        x = layer(x, f"{name}.conv1", f"{name}.bn1", stride).relu()
        x = (layer(x, f"{name}.conv2", f"{name}.bn2") + skip).relu()
    (backbone := Backbone()).load_imagenet()
    assert torch.allclose(backbone(functional.pixel_unshuffle(pictures, 2))[2], x, atol=1e-3)


def test_muon_steps_equally_far_along_every_direction():
    torch.manual_seed(0)
    gradient = torch.randn(8, 5, 3, 3) * torch.logspace(0, 1.5, 8)[:, None, None, None]
    weight = torch.nn.Parameter(torch.zeros_like(gradient, memory_format=torch.channels_last))
    weight.grad = gradient
    Muon([weight], 0.01).step()
    left, _, right = torch.linalg.svd(gradient.flatten(1), full_matrices=False)
    along = (left.T @ -weight.detach().flatten(1) @ right.T) / (0.01 * 0.2 * 45**0.5)
    assert (along - torch.eye(8)).abs().max() < 0.35
    assert not orthogonal(torch.zeros(3, 1)).any()


def test_varied_pairs_keep_a_reflection_a_reflection():
    torch.manual_seed(0)
    clean = torch.rand(64, 3, 8, 8)
    assert torch.allclose(*varied(clean, clean), atol=1e-5)
    blended, transmission = varied(clean + 0.2 * (1 - clean), clean)
    assert (blended - transmission).min() > -0.02
    assert 0.03 < (blended - transmission).mean() < 0.12
    assert 0 <= transmission.min() <= blended.max() <= 1.0001


def test_fine_tuning_shows_before_and_after(pairs, workspace, lite, tmp_path):
    words = [f"--{name.replace('_', '-')}={value}" for name, value in SMALL.items()]
    words = ["train", "lite", str(pairs), "--init=lite", "--steps=40", *words]
    words += ["--learning-rate=1e-3", f"--workspace={workspace.root}"]
    said = CliRunner().invoke(app, words).stdout
    assert all(f"\n  {row} " in said for row in ("doing nothing", "before", "after"))
    facts = json.loads(CliRunner().invoke(app, [*words, "--json"]).stdout)
    blended, truth = (read_image(path) for path in sorted(pairs.glob("validation/*/*")))
    models = lite, load_model("lite-refine", workspace)
    before, after = (psnr(model.predict(blended).transmission, truth) for model in models)
    told = facts["before"]["psnr"], facts["validation"]["psnr"]
    assert told == pytest.approx((before, after), abs=0.2)
    assert after > before + 1
    assert read_image(workspace.runs / "lite-refine/validation.jpg").shape[1] > 4 * 360

    ship(workspace.runs / "lite-refine", tmp_path / "shipped")
    halved = load_model(tmp_path / "shipped").predict(blended).transmission
    assert psnr(halved, truth) == pytest.approx(after, abs=0.05)


def test_a_run_goes_on_to_the_same_weights(pairs, workspace):
    states = []
    for name, budgets in {"whole": [4], "broken": [2, 4]}.items():
        for steps in budgets:
            run = train(
                "lite", pairs, init="lite", name=name, steps=steps, workspace=workspace, **SMALL
            )
        states.append(State.decode((run.path / STATE_FILE).read_bytes(), run.path).tensors)
    torch.testing.assert_close(*states, rtol=0, atol=0)


@pytest.mark.parametrize("fault", ["missing", "shape", "nan", "view"])
def test_a_checkpoint_that_is_not_lite_s_is_explained(tmp_path, fault):
    config, tensors = (
        Checkpoint.read(SHIPPED).config,
        safetensors.torch.load_file(SHIPPED / FILES[0]),
    )
    bias = tensors.pop("coarse.bias")
    if fault != "missing":
        tensors["coarse.bias"] = {"shape": bias[:2], "nan": bias * torch.nan}.get(fault, bias)
    weights, network = to_safetensors(tensors), {"view_px": 10**6 if fault == "view" else 208}
    config = replace(config, network=network, weights_digest=digest(weights))
    Checkpoint(tmp_path, config, weights, Seen()).write()
    with pytest.raises(UnglassError, match="Get a fresh copy"):
        load_model(tmp_path)
