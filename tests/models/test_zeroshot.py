import io
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest
import torch
from rich.console import Console
from typer.testing import CliRunner

from kit import difference, encode, scene
from plain.zeroshot import Plain
from standins.methods import NRD, lay_out
from unglass.core import progress
from unglass.core.errors import UnglassError
from unglass.core.metrics import psnr
from unglass.core.pane import Pane
from unglass.core.panorama import Panorama, Placement
from unglass.core.sphere import directions, rotation, sample, view, view_rays
from unglass.dataset.build import build_dataset
from unglass.dataset.hub.push import push_dataset
from unglass.dataset.sample import Picture, Sample
from unglass.dataset.workspace import Workspace
from unglass.models.cli import app
from unglass.models.load import load_model
from unglass.models.model import Stopped
from unglass.models.training.train import train
from unglass.models.zeroshot import separation
from unglass.models.zeroshot.losses import gradient_prior
from unglass.models.zeroshot.matching import best_match, candidates
from unglass.models.zeroshot.model import ZeroShot, _work_through
from unglass.models.zeroshot.networks import AutoEncoder, MaskGenerator
from unglass.models.zeroshot.separation import Separation
from unglass.models.zeroshot.settings import ABLATIONS, PRESETS, default_preset
from unglass.synth.spheres.glass import Glass, Scene, render
from unglass.synth.spheres.recipes import Linear

SIZE, POSE = (512, 256), (170, 10)  # The glass lies across the seam.
NARROW = replace(PRESETS["paper"], width=4)
SMALL = {"batch_size": 2, "crop_px": 32, "device": "cpu", "workers": 1}


def panorama(pixels):
    return Panorama(pixels, Placement(SIZE, SIZE))


def with_shot(shot):
    return Sample("one", {"reflection": Picture("b.png", "b.png", lambda: encode(shot, "PNG"))})


def pictures(size=(28, 20)):
    """A glass view, and candidates of which the second is what it reflects."""
    choices = np.stack([scene(seed, size) for seed in range(4)])
    return scene(9, size) // 2 + choices[1] // 2, choices


def triplet(seed, size=(64, 48)):
    transmission, shot = scene(seed, size) // 3 * 2, scene(seed + 100, size)
    return transmission + shot // 2, shot, transmission


def brief(run, options="size=16:steps=2"):
    """Return the run's model, which spends next to nothing on warming up further."""
    model = load_model(f"{run.path}:{options}")
    model.settings = replace(model.settings, warmup_steps=1)
    return model


@pytest.fixture(scope="module")
def room():
    """A sphere, and its rendering with a pane in it and a wall 3 m behind the camera."""
    sphere = scene(3, SIZE) // 3 * 2
    glass = Glass(Pane(0.5, *POSE, 100, 100), Linear(0.55), [[3.0] * 4] * 4)
    return sphere, render(Scene("room", panorama(sphere), (3, 3)), glass)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A pre-trained auto-encoder, which also spares the tests a warm-up each."""
    folder = tmp_path_factory.mktemp("zeroshot")
    for split, seeds in (("train", range(20, 26)), ("validation", [26])):
        lay_out(folder / "pairs" / split, {str(seed): triplet(seed) for seed in seeds})
    options = {"steps": 250, "learning_rate": 0.005, "workspace": Workspace(folder / "data")}
    return train("zeroshot", folder / "pairs", **options, **SMALL)


def test_the_networks_and_presets_are_the_paper_s():
    def count(network):
        return sum(weight.numel() for weight in network.parameters())

    paper = PRESETS["paper"]
    coder, mask = AutoEncoder(paper.width), MaskGenerator(paper.width, (512, 512))
    assert count(coder.encoder) == count(coder.decoder) == 606_976
    assert round(count(mask) / 1e6, 2) == 1.40
    assert (mask.noise.shape, paper.size_px, paper.steps) == ((1, 64, 128, 128), 512, 600)
    assert [*map(default_preset, ("cuda", "mps", "cpu"))] == ["paper", "quick", "quick"]


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("bf16", 1e-2)])
def test_steps_are_those_of_the_plain_transcription(monkeypatch, precision, tolerance):
    monkeypatch.setattr(separation, "precisions", lambda _: [precision])
    ours = Separation(*pictures(), NARROW, device="cpu")
    plain = Plain(*pictures(), ours)
    for losses in islice(ours.steps(), 3 if precision == "fp32" else 1):
        assert list(losses.values()) == pytest.approx(plain.step(), rel=tolerance)
    if precision == "fp32":  # Two of the rates are too small for a wrong gradient to show above.
        for theirs, own in zip(plain.psi_t, ours.transmission_mask.parameters(), strict=True):
            assert (own.grad - theirs.grad).norm() < 0.02 * theirs.grad.norm()
        for theirs, own in zip(
            plain.theta + plain.phi, ours.auto_encoder.parameters(), strict=True
        ):
            assert (own - theirs).abs().mean() < 0.01 * NARROW.auto_encoder_rate


def test_each_candidate_is_a_householder_reflection_followed_to_its_depth():
    rays = directions(np.arange(SIZE[0]), np.arange(SIZE[1])[:, None], SIZE)
    compass = np.dstack(np.broadcast_arrays(*rays))  # Each pixel holds its own direction.
    found, frame = candidates(compass, POSE, 9, 0.199), rotation(*POSE)
    assert found.shape == (50, 9, 9, 3)
    normal, ahead = frame[:, 2], np.dstack(np.broadcast_arrays(*view_rays(90, 9))) @ frame.T
    householder = np.eye(3) - 2 * np.outer(normal, normal)
    for number, parallax in ((0, 1e-9), (7, 0.199 / 7), (49, 0.199)):
        place = 2 * normal + 2 / parallax * ahead @ householder  # with the glass 1 m away
        assert np.allclose(found[number], sample(compass, np.moveaxis(place, 2, 0)), atol=2e-3)


def test_matching_follows_a_step_in_depth_and_is_not_misled_by_one_pixel():
    choices = torch.rand(6, 3, 20, 30, generator=torch.Generator().manual_seed(0))
    target = torch.cat([choices[4:5, ..., :15], choices[1:2, ..., 15:]], 3)
    target[0, :, 8, 5] = choices[0, :, 8, 5]
    best = best_match(target, choices)
    assert (best[:, :13] == 4).all()
    assert (best[:, 17:] == 1).all()


def test_the_prior_counts_edges_that_are_near_each_other_and_no_others():
    def edge(column):
        return (torch.arange(20) >= column).float().expand(1, 3, 10, 20)

    assert gradient_prior(edge(5), edge(7)) == pytest.approx(2 / 20)
    assert gradient_prior(edge(5), edge(9)) == 0


def test_each_ablation_takes_away_one_term():
    def losses(*options):
        settings = replace(ZeroShot(["paper", *options]).settings, width=4, reflection_rate=0)
        return np.array([*next(Separation(*pictures(), settings).steps()).values()])

    whole = losses()
    lost = {name: whole - losses(name) for name in ABLATIONS}
    assert {name: list(drop > 0) for name, drop in lost.items()} == {
        "no-colour": [False, True, False],
        "no-gradient": [False, True, False],
        "no-synthesis": [False, True, True],
        "no-prior": [False, False, True],
    }
    assert sum(lost.values())[1:] == pytest.approx(whole[1:], rel=1e-4)


def test_a_panorama_gains_more_than_any_dimming_would_and_keeps_the_rest(room):
    sphere, made = room
    guess = load_model("zeroshot:quick:size=48:steps=60").clean(panorama(made.blended), POSE)
    spheres = made.blended, sphere, made.reflection, guess.transmission, guess.reflection
    blended, truth, layer, cleaned, found = (view(each, *POSE, size=128) for each in spheres)
    dimmed = max(psnr((blended * k).astype(np.uint8), truth) for k in np.linspace(0.4, 1, 25))
    assert psnr(cleaned, truth) > max(psnr(blended, truth) + 4, dimmed + 1)
    assert psnr(found, layer) > 20
    assert (guess.transmission == made.blended)[made.mask == 0].all()
    assert (guess.pose, guess.notes) == (POSE, ())


def test_without_a_pose_the_glass_is_found_and_without_glass_nothing_changes(
    room, run, monkeypatch
):
    sphere, made = room
    model = brief(run)
    assert model.clean(panorama(made.blended)).pose == pytest.approx(POSE, abs=2)
    monkeypatch.setattr("unglass.models.zeroshot.model.find_pose", lambda _: None)
    guess = model.clean(panorama(sphere))
    assert guess.pose is None
    assert (guess.transmission == sphere).all()


def test_a_flat_picture_keeps_its_size_and_its_detail(run):
    blended, shot, truth = triplet(1, (301, 200))
    grain = np.random.default_rng(0).integers(0, 12, blended.shape, np.uint8)
    guess = brief(run, "size=48:steps=30").predict(blended + grain, with_shot(shot))
    assert psnr(guess.transmission, truth + grain) > psnr(blended, truth) + 8
    change = np.subtract(guess.transmission, blended + grain, dtype=np.float32)
    assert difference(change, cv2.blur(change, (3, 3))) < 0.5
    assert (guess.reflection.shape, guess.notes[0]) == (blended.shape, "used B")


@pytest.mark.parametrize(("size", "level"), [((1, 1), 90), ((700, 3), 255), ((20, 30), 0)])
def test_odd_pictures_come_back_at_their_size(run, size, level):
    blended = np.full((*size[::-1], 3), level, np.uint8)
    guess = brief(run).predict(blended, with_shot(blended))
    assert guess.transmission.shape == blended.shape


def test_a_flat_picture_without_b_is_refused():
    with pytest.raises(UnglassError, match="reflection shot B, and a photo by itself has none"):
        load_model("zeroshot").predict(scene(1))


def test_the_seed_alone_decides_on_any_thread_and_torch_s_own_is_left_alone(run):
    blended, shot, _ = triplet(2)
    first, other = (brief(run, f"size=16:steps=2:seed={seed}") for seed in (0, 1))
    state = torch.get_rng_state()
    before = first.predict(blended, with_shot(shot)).transmission
    assert (other.predict(blended, with_shot(shot)).transmission != before).any()
    assert torch.equal(torch.get_rng_state(), state)
    torch.rand(1)
    with ThreadPoolExecutor() as pool:
        again = pool.submit(first.predict, blended, with_shot(shot)).result()
    assert (again.transmission == before).all()
    assert first.version != other.version


@pytest.mark.parametrize("steps", [0, 2])
def test_a_stopped_run_gives_its_last_whole_step(room, run, monkeypatch, steps):
    wanted, descend, calls = room[1].blended, separation._descend, iter(range(3 * steps + 2))
    blended = panorama(wanted)
    monkeypatch.setattr(Separation, "is_warm", lambda _: True)
    if steps:
        wanted = load_model(f"{run.path}:size=32:steps={steps}").clean(blended, POSE).transmission

    def interrupted(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return descend(*arguments)

    monkeypatch.setattr(separation, "_descend", interrupted)
    with pytest.raises(Stopped) as stop:
        load_model(f"{run.path}:size=32").clean(blended, POSE)
    assert (stop.value.prediction.transmission == wanted).all()
    assert stop.value.prediction.notes == ("stopped early",)


def test_a_terminal_gets_a_bar_below_the_one_that_it_has(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen := Terminal())
    monkeypatch.setattr(progress, "_CONSOLE", Console(stderr=True))
    with progress.new_bar() as outer:
        outer.add_task("Scoring")
        _work_through((outer.refresh() for _ in range(3)), "Separating", 3)
    assert re.search("Scoring.*\n.*━.*Separating: step 2 of 3, 0:00:00 left", screen.getvalue())


def test_a_log_gets_lines(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_LINE_EVERY_S", 0)
    _work_through(range(1), "Separating", 1)
    assert capsys.readouterr() == ("", "Separating: step 1 of 1, 0:00:00 left\n")


def test_options_follow_the_word():
    model = load_model("zeroshot: No-Color :PAPER:steps = 50:parallax=0.4")
    assert (model.name, model.preset) == ("zeroshot", "paper:no-colour:steps=50:parallax=0.4")
    assert model.settings == replace(PRESETS["paper"], colour_weight=0, steps=50, max_parallax=0.4)


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("zeroshot:quik", "no option 'quik'. It has: paper, quick, no-colour"),
        ("zeroshot:", "no option ''"),
        ("zeroshot:steps=0", "a whole number from 1"),
        ("zeroshot:steps=1.5", "a whole number"),
        ("zeroshot:parallax=nan", "a number from 0 to 0.9"),
        ("zeroshot:size=100000", "from 16 to 1024"),
        ("zeroshot:paper:quick", "contradict"),
        ("zeroshot:steps=1:steps=2", "contradict"),
        ("subtract:quick", "subtract takes no options"),
        ("zerosht:quick", "'zerosht' is no folder, no method"),
    ],
)
def test_bad_options_are_explained(word, cause):
    with pytest.raises(UnglassError, match=cause):
        load_model(word)


def test_without_torch_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, ZeroShot.__module__)
    with pytest.raises(UnglassError, match="zeroshot needs torch"):
        load_model("zeroshot:quick")


def test_a_run_learns_to_copy_and_loads_as_the_method(run):
    blended, _, truth = triplet(26)
    assert run.config.validation.psnr > 25 > psnr(blended, truth)
    model = load_model(f"{run.path}:paper:no-prior")
    assert (model.name, model.preset) == ("zeroshot-quick", "paper:no-prior at width 16")
    assert model.seen.codes
    soft = cv2.GaussianBlur(blended, (0, 0), 3)
    assert brief(run, "steps=1").predict(soft, with_shot(soft)).notes == ("used B",)  # no warm-up
    assert model.version != load_model("zeroshot:paper:no-prior").version


def test_both_papers_methods_are_scored_beside_subtraction_on_the_hub_s_triplets(
    tmp_path, hub, workspace, monkeypatch
):
    monkeypatch.setitem(PRESETS, "quick", replace(PRESETS["quick"], warmup_steps=100))
    for split, seeds in (("train", [1, 2, 3]), ("validation", [4]), ("test", [5])):
        lay_out(tmp_path / "nrd" / split, {str(seed): triplet(seed) for seed in seeds}, NRD)
    build_dataset("nrd", [tmp_path / "nrd"], workspace=workspace)
    push_dataset(workspace=workspace)
    train("distill", "ada/nrd", steps=1, workspace=workspace, **SMALL)
    train("zeroshot", "ada/nrd", steps=1, name="hasty", workspace=workspace, **SMALL)
    models = "distill-narrow,zeroshot:quick:size=32:steps=20,subtract,hasty:size=16:steps=1"
    shown = CliRunner().invoke(app, ["eval", models, "ada/nrd", "--workspace", str(workspace.root)])
    assert shown.exit_code == 0, shown.output
    table = shown.stdout.partition("Gain:")[0]
    scores = dict(re.findall(r"^(\S+) +\S+ +no +([\d.]+)", table, re.MULTILINE))
    assert list(scores) == ["input", "distill-narrow", "zeroshot", "subtract", "hasty"]
    assert float(scores["subtract"]) > float(scores["zeroshot"]) > float(scores["input"]) + 6
    assert re.findall(r"^(\S+): used B(.*)", shown.stdout, re.MULTILINE) == [
        ("zeroshot", "."),
        ("subtract", "."),
        ("hasty", "; warmed up further."),
    ]
