import json
import math
import os
import shutil
import signal
import socket
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from typer.testing import CliRunner

from kit import BIN, encode, scene
from unglass.core.errors import UnglassError
from unglass.core.metrics import psnr
from unglass.dataset.workspace import Workspace
from unglass.models.checkpoint import FILES, Checkpoint, Schedule
from unglass.models.cli import app
from unglass.models.distill.method import NARROW
from unglass.models.methods import Method, Preset
from unglass.models.training import loop, machine
from unglass.models.training.state import STATE_FILE, State
from unglass.models.training.train import train

VEIL = 30  # I is T plus this much.
SMALL = {"batch_size": 3, "crop_px": 32, "validate_every": 2, "device": "cpu", "workers": 1}
SMALL_WORDS = [f"--{name.replace('_', '-')}={value}" for name, value in SMALL.items()]


def write_pairs(folder, seeds):
    for role, offset in (("blended", VEIL), ("transmission_layer", 0)):
        (folder / role).mkdir(parents=True)
        for seed in seeds:
            picture = scene(seed, (64, 48)) + np.uint8(offset)
            (folder / role / f"{seed}.png").write_bytes(encode(picture, "PNG"))


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    write_pairs(folder / "train", range(6))
    write_pairs(folder / "validation", range(6, 9))
    return folder


@pytest.fixture(scope="module")
def trained(pairs, tmp_path_factory):
    """The narrow `distill` after 6 steps."""
    return train(
        "distill", pairs, steps=6, workspace=Workspace(tmp_path_factory.mktemp("w")), **SMALL
    )


class Offset(torch.nn.Module):
    """A method that is not `distill`: it learns one number to take away."""

    def __init__(self, settings):
        super().__init__()
        self.veil = torch.nn.Parameter(torch.zeros(1))

    def forward(self, blended):
        return blended - self.veil, None


class Fit(torch.nn.Module):
    def __init__(self, network, loss):
        super().__init__()
        self.network, self.loss = network, loss

    def forward(self, blended, transmission):
        return {"fit": self.loss(self.network(blended)[0] - transmission)}


def toy(loss=lambda error: error.square().mean(), bytes_per_px=1, **schedule):
    settings = {"crop_px": 32, "batch_size": 4, "learning_rate": 0.01, "validate_every": 4}
    preset = Preset(
        "toy", "a toy", {}, Schedule(**settings | schedule), lambda e: 3 * e, bytes_per_px
    )
    return Method(
        "toy", {"toy": preset}, lambda _: "toy", Offset, lambda n, _: Fit(n, loss), lambda _: 512
    )


def state(folder):
    return State.decode((folder / STATE_FILE).read_bytes(), folder)


def assert_same(folder, other, **tolerance):
    tolerance = tolerance or {"atol": 0, "rtol": 0}
    torch.testing.assert_close(state(folder).tensors, state(other).tensors, **tolerance)


def models(*words):
    return CliRunner().invoke(app, [*map(str, words)])


def test_any_method_learns_and_its_best_weights_are_kept(pairs, workspace):
    # This loss pushes on past the right answer, by 0.01 a step.
    run = train(toy(lambda error: error.mean()), pairs, steps=24, workspace=workspace)
    assert (run.config.step, run.config.trained_steps) == (12, 24)
    assert run.config.doing_nothing.psnr == pytest.approx(20 * math.log10(255 / VEIL))
    assert run.config.validation.psnr == pytest.approx(20 * math.log10(255), abs=1e-3)
    weights = safetensors.torch.load_file(run.path / "model.safetensors")
    assert weights["veil"].item() == pytest.approx(0.12, abs=1e-4)
    assert Checkpoint.read(run.path).config == run.config


def test_warm_up_and_averaging_follow_their_closed_forms(pairs, workspace):
    method = toy(lambda error: error.mean(), warmup_steps=2, averaging=0.15)
    tensors = state(train(method, pairs, steps=2, workspace=workspace).path).tensors
    assert tensors["objective.network.veil"].item() == pytest.approx(0.005 + 0.01)
    assert tensors["averaged.veil"].item() == pytest.approx(0.15 * 0.9 * 0.005 + 0.85 * 0.015)


def test_the_budget_is_the_presets_or_in_minutes(pairs, workspace):
    assert train(toy(), pairs, workspace=workspace).config.trained_steps == 3 * 2
    run = train(toy(), pairs, minutes=0.005, workspace=workspace, name="timed")
    assert run.seconds >= 0.3
    again = train(toy(), pairs, minutes=0.005, workspace=workspace, name="timed")
    assert again.config == run.config


def test_a_larger_budget_carries_on_even_with_chance_in_the_method(pairs, workspace, capsys):
    method = toy(lambda error: (error + torch.randn(1)).square().mean(), averaging=0.9)
    whole = train(method, pairs, steps=12, workspace=workspace, name="whole")
    train(method, pairs, steps=4, workspace=workspace)
    assert_same(train(method, pairs, steps=12, workspace=workspace).path, whole.path)
    assert "Going on from step 4." in capsys.readouterr().err


def test_a_batch_too_large_for_memory_is_taken_in_parts(pairs, workspace):
    sizes = []

    def loss(error):
        sizes.append(len(error))
        return (error * torch.arange(32)).square().mean()

    options = {"steps": 4, "workspace": workspace, "precision": "fp32", "device": "cpu"}
    parts = train(toy(loss, machine._HOST_ROOM_BYTES / 2 / 32**2 / 3.5), pairs, **options)
    assert sizes == [3, 1] * 4
    whole = train(toy(loss), pairs, name="whole", **options)
    assert_same(parts.path, whole.path, atol=0, rtol=1e-4)


@pytest.mark.parametrize("spoil", [lambda x: x * math.nan, lambda x: (x * 0).sqrt()])
def test_nan_in_the_loss_or_its_gradient_keeps_the_last_good_checkpoint(pairs, workspace, spoil):
    good, calls = train(toy(), pairs, steps=4, workspace=workspace, name="good"), []

    def loss(error):
        calls.append(error.square().mean())
        return spoil(calls[-1]) if len(calls) == 7 else calls[-1]

    with pytest.raises(UnglassError, match=r"NaN .* after step 6\..*from step 4"):
        train(toy(loss), pairs, steps=12, workspace=workspace, name="bad")
    assert_same(workspace.runs / "bad", good.path)
    assert (
        Checkpoint.read(workspace.runs / "bad").config.weights_digest == good.config.weights_digest
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_saves_the_step_in_hand(pairs, workspace, number):
    usual = signal.getsignal(number)

    def loss(error):
        signal.raise_signal(number)
        return error.mean()

    with pytest.raises(KeyboardInterrupt):
        train(toy(loss), pairs, workspace=workspace)
    assert state(workspace.runs / "toy-toy").record.step == 1
    assert signal.getsignal(number) is usual


def test_an_interrupt_puts_off_the_validation_that_is_due(pairs, workspace):
    def loss(error):
        signal.raise_signal(signal.SIGINT)
        return error.square().mean()

    with pytest.raises(KeyboardInterrupt):
        train(toy(loss, validate_every=1), pairs, workspace=workspace)
    assert not state(workspace.runs / "toy-toy").record.validations
    run = train(toy(validate_every=1), pairs, steps=2, workspace=workspace)
    assert [each.step for each in state(run.path).record.validations] == [1, 2]


def test_only_what_has_changed_is_written(pairs, workspace, monkeypatch):
    monkeypatch.setattr(loop, "_SAVE_EVERY_S", 0)
    names, rename = [], Path.replace
    monkeypatch.setattr(
        Path, "replace", lambda old, new: names.append(new.name) or rename(old, new)
    )
    for _ in range(2):  # Each step makes it worse, so the first validation stays the best.
        train(toy(lambda error: -error.mean()), pairs, steps=9, workspace=workspace)
    assert [names.count(name) for name in (*FILES, STATE_FILE)] == [1, 6, 1, 10]


def test_a_run_is_saved_between_validations(pairs, workspace, monkeypatch):
    monkeypatch.setattr(loop, "_SAVE_EVERY_S", 0)
    losses = iter([1, 1, math.nan])
    with pytest.raises(UnglassError, match="before the first validation"):
        train(toy(lambda error: error.mean() * next(losses)), pairs, workspace=workspace)
    assert state(workspace.runs / "toy-toy").record.step == 2


def test_two_processes_under_torchrun_go_on_as_one_would(pairs, workspace):
    options = SMALL | {"precision": "fp32", "workspace": workspace}
    alone = train("distill", pairs, steps=4, name="alone", **options)
    train("distill", pairs, steps=2, name="shared", **options)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = [BIN / "torchrun", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    words += [f"--master-port={port}", "-m", "unglass.models", "train", "distill", pairs]
    words += ["--steps=4", "--name=shared", "--precision=fp32", "--json", *SMALL_WORDS]
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    environment = {"GLOO_SOCKET_IFNAME": loopback, "UNGLASS_WORKSPACE": str(workspace.root)}
    done = subprocess.run(
        words, env=os.environ | environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("2 processes on cpu in fp32") == 1
    result = json.loads(done.stdout)
    assert result["trained_steps"] == 4
    assert result["validation"]["psnr"] == pytest.approx(alone.config.validation.psnr, abs=0.01)
    # Adam's steps hide a gradient's scale, but its moments show it.
    ours, theirs = (
        torch.cat(
            [v.flatten() for k, v in sorted(state(folder).tensors.items()) if k.endswith("avg")]
        )
        for folder in (workspace.runs / "shared", alone.path)
    )
    assert (ours - theirs).norm() < 1e-3 * theirs.norm()


def test_a_run_holds_no_pickle_and_publishes_no_local_path(pairs, trained):
    names = {path.name for path in trained.path.iterdir()}
    assert names == {*FILES, STATE_FILE, "tensorboard", "validation.jpg"}
    for name in FILES:
        assert pairs.parent.name.encode() not in (trained.path / name).read_bytes()
    assert len(Checkpoint.read(trained.path).seen.codes) == 6


def test_tensorboard_gets_curves_and_pictures(trained):
    log = EventAccumulator(str(trained.path / "tensorboard")).Reload()
    losses = {"total", "content", "reconstruction", "mimicking", "fidelity"}
    assert {f"loss/{name}" for name in losses} < set(log.Tags()["scalars"])
    curve = {point.step: point.value for point in log.Scalars("validation/psnr")}
    assert list(curve) == [2, 4, 6]
    assert curve[trained.config.step] == max(curve.values())
    assert len(log.Tags()["images"]) == 3


def test_the_command_says_what_it_took_and_its_model_scores_as_it_said(pairs, workspace):
    place = "--workspace", workspace.root
    result = models("train", "distill", pairs, "--steps=2", "--ablation=C5", *place, *SMALL_WORDS)
    assert result.exit_code == 0, result.stderr
    for words in (
        "Preset narrow",
        "not the thesis's",
        "batch_size 3, not 16",
        "Step 1 of 2",
        "left",
    ):
        assert words in result.stderr
    assert "doing nothing  18.59 dB" in result.stdout
    scored = models("eval", "distill-narrow-c5", pairs, "--split=validation", "--json", *place)
    config = Checkpoint.read(workspace.runs / "distill-narrow-c5").config
    assert json.loads(scored.stdout)["results"][0]["mean"]["psnr"] == pytest.approx(
        config.validation.psnr, abs=1e-3
    )


def test_init_starts_from_a_model_and_never_ends_worse(tmp_path, workspace, trained):
    write_pairs(tmp_path / "own" / "train", range(20, 23))
    write_pairs(tmp_path / "own" / "validation", [23])
    options = SMALL | {"workspace": workspace, "init": trained.path, "steps": 1}
    run = train("distill", tmp_path / "own", learning_rate=2, **options)
    assert (run.config.step, run.config.started_from) == (0, trained.config)
    assert run.config.weights_digest == trained.config.weights_digest
    assert len(Checkpoint.read(run.path).seen.codes) == 6 + 3
    with pytest.raises(UnglassError, match="not the preset's"):
        train("distill", tmp_path / "own", preset="paper", **options)
    with pytest.raises(UnglassError, match="names a distill model"):
        train(toy(), tmp_path / "own", **options)


def test_the_test_split_has_no_say(tmp_path, workspace, pairs):
    write_pairs(tmp_path / "more" / "train", range(6))
    write_pairs(tmp_path / "more" / "validation", range(6, 9))
    write_pairs(tmp_path / "more" / "test", [30])
    (tmp_path / "more" / "test" / "blended" / "30.png").write_bytes(encode(scene(31, (64, 48))))
    run = train(toy(), tmp_path / "more", workspace=workspace)
    assert run.config.validation_count == 3
    assert run.config.doing_nothing.psnr == pytest.approx(psnr(scene(0), scene(0) + VEIL))


def test_a_changed_command_is_refused_and_changes_nothing(pairs, workspace, tmp_path):
    folder = train(toy(), pairs, workspace=workspace).path
    before = (folder / STATE_FILE).read_bytes()
    write_pairs(tmp_path / "other" / "train", range(10, 16))
    for change, words in [
        ({"seed": 1}, "seed 0, not 1"),
        ({"batch_size": 2}, "batch_size 4, not 2"),
        ({"data": tmp_path / "other"}, "other data.*6 pairs"),
        ({"method": replace(toy(), name="other")}, "method toy, not other"),
    ]:
        options = {"method": toy(), "data": pairs, "name": folder.name, "steps": 20} | change
        with pytest.raises(UnglassError, match=f"other settings: .*{words}.*another --name"):
            train(**options, workspace=workspace)
    assert (folder / STATE_FILE).read_bytes() == before


def test_data_that_has_only_moved_is_the_same(pairs, workspace, tmp_path):
    train(toy(), pairs, steps=2, workspace=workspace)
    moved = shutil.copytree(pairs, tmp_path / pairs.name)
    assert train(toy(), moved, steps=3, workspace=workspace).config.trained_steps == 3


def test_a_process_with_other_data_than_the_first_is_refused(pairs, workspace, monkeypatch):
    def from_another(_, data):
        return data.replace(b'"train":6', b'"train":7')

    monkeypatch.setattr(machine.Machine, "from_main", from_another)
    with pytest.raises(UnglassError, match=r"first process has other settings.*train 7, not 6"):
        train(toy(), pairs, steps=1, workspace=workspace)


def test_a_model_of_a_preset_of_one_s_own_can_be_fine_tuned(pairs, workspace):
    own = replace(NARROW, name="thin", network=NARROW.network | {"width": 4})
    first = train("distill", pairs, preset=own, steps=1, workspace=workspace, **SMALL)
    options = {"init": first.path, "steps": 1, "workspace": workspace, "device": "cpu"}
    with pytest.raises(UnglassError, match="cannot start from itself"):
        train("distill", pairs, **options)
    assert train("distill", pairs, name="more", **options).config.network == own.network


def test_lost_files_are_made_again_from_the_state(pairs, workspace):
    run = train(toy(), pairs, workspace=workspace)
    (run.path / "model.safetensors").write_bytes(b"stale")
    train(toy(), pairs, workspace=workspace)
    assert Checkpoint.read(run.path).config == run.config


def test_a_damaged_foreign_newer_or_missing_state_is_explained(pairs, workspace):
    path = train(toy(), pairs, workspace=workspace).path / STATE_FILE
    good = path.read_bytes()
    tensors = safetensors.torch.load(good)
    for data, words in [
        (b"", "damaged"),
        (good[:-9], "damaged"),
        (safetensors.torch.save(tensors | {"averaged.veil": torch.ones(1)}), "damaged"),
        (safetensors.torch.save({"weight": torch.ones(1)}), "not from unglass"),
        (safetensors.torch.save({"format_version": torch.tensor(2)}), "Upgrade"),
    ]:
        path.write_bytes(data)
        with pytest.raises(UnglassError, match=words):
            train(toy(), pairs, workspace=workspace)
    path.unlink()
    with pytest.raises(UnglassError, match="holds a model, but no state"):
        train(toy(), pairs, workspace=workspace)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("lite2", "no trainable method 'lite2'"),
        ("distill --preset wide", "It has: paper, narrow"),
        ("distill --ablation c6", "It has: c1, c2"),
        ("distill --name ../up", "cannot name a run"),
        ("distill --steps 0", "--steps must be more than 0"),
        ("distill --minutes nan", "--minutes must be more than 0"),
        ("distill --crop-px 100000", "--crop-px"),
        ("distill --batch-size 100000000", "--batch-size"),
        ("distill --device tpu", "no device 'tpu'"),
        ("distill --device cpu --precision fp16", "no arithmetic in fp16"),
        ("distill --init nothing", "no run in"),
        ("distill", "nothing to train on"),
    ],
)
def test_bad_input_is_explained(workspace, words, cause):
    result = models("train", *words.split(), "--workspace", workspace.root)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_a_cpu_without_bf16_trains_in_fp32(pairs, workspace, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    assert train(toy(), pairs, workspace=workspace, device="cpu").precision == "fp32"
