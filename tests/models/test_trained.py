import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kit import scene
from unglass.core.errors import UnglassError
from unglass.core.files import digest
from unglass.models.checkpoint import Checkpoint, Config, Scores
from unglass.models.distill.method import METHOD, NARROW
from unglass.models.seen import Seen
from unglass.models.trained import Trained, load_trained, spans, to_safetensors
from unglass.models.training.mix import Mix

NO_DATA = Mix((), None, 1, 1, True)


def stored(folder, weights=None, **changes):
    """Write an untrained narrow `distill`, which does nothing, unless `weights` are given."""
    weights = weights or to_safetensors(METHOD.network(NARROW.network).state_dict())
    facts = {"method": "distill", "preset": "narrow", "ablation": "c3", "seed": 0}
    facts |= {"network": NARROW.network, "schedule": NARROW.schedule, "data": NO_DATA}
    facts |= {"data_summary": "", "step": 0, "trained_steps": 0, "preset_steps": 1}
    facts |= {"validation": Scores(1, 1), "doing_nothing": Scores(1, 1), "validation_count": 1}
    config = Config(**facts | changes, weights_digest=digest(weights))
    Checkpoint(folder, config, weights, Seen({"photo": b""})).write()
    return folder


class Wrapped(torch.nn.Linear):
    def __init__(self, removed):
        super().__init__(1, 1)
        self.removed, self.areas = removed, []

    def forward(self, blended):
        self.areas.append(blended[0, 0].numel())
        return blended - self.removed(blended), self.removed(blended).expand_as(blended)


def model(removed, tile_px):
    method = replace(METHOD, tile_px=lambda _: tile_px)
    return Trained("toy", "toy", Seen(), method, Wrapped(removed))


@given(st.integers(1, 3000), st.integers(8, 700))
def test_spans_cover_everything_with_weights_that_add_up(length, side):
    total = np.zeros(length)
    for span, weights in spans(length, side):
        assert len(weights) <= side
        total[span] += weights
    np.testing.assert_allclose(total, 1, atol=1e-6)


@given(st.integers(1, 150), st.integers(1, 150))
def test_tiles_are_bounded_and_change_nothing_for_a_local_network(height, width):
    picture = np.random.default_rng(0).integers(0, 64, (height, width, 3), np.uint8) * 4
    toy = model(lambda x: x / 4, 32)
    result = toy.predict(picture)
    np.testing.assert_array_equal(result.transmission, picture // 4 * 3)
    np.testing.assert_allclose(result.reflection, picture / 4 / 255, atol=1e-6)
    assert max(toy.network.areas) <= 32**2
    assert result.tiled == (len(toy.network.areas) > 1)


def test_tiles_that_disagree_leave_no_seam():
    ramp = np.broadcast_to(np.arange(256, dtype=np.uint8)[None, :, None], (128, 256, 3))
    row = model(torch.mean, 128).predict(ramp).reflection[64, :, 0] * 255
    assert np.ptp(row) > 150
    assert np.abs(np.diff(row)).max() < 6


def test_a_negative_residual_is_kept_and_nan_is_refused():
    result = model(lambda x: x * 0 - 0.5, 512).predict(np.full((4, 4, 3), 200, np.uint8))
    assert (result.transmission.min(), result.reflection.max()) == (255, -0.5)
    with pytest.raises(UnglassError, match="toy gives NaN"):
        model(lambda x: x * torch.nan, 512).predict(scene(0))


def test_a_stored_model_takes_any_size_from_many_threads(tmp_path):
    loaded = load_trained(Checkpoint.read(stored(tmp_path)), "mine")
    assert (loaded.name, loaded.preset, loaded.reflection_kind) == ("mine", "narrow", "residual")
    assert loaded.seen.codes == {"photo": b""}
    pictures = [scene(0, size) for size in [(1, 1), (3, 500), (97, 61), (320, 240)]]
    with ThreadPoolExecutor(4) as pool:
        for picture, result in zip(pictures, pool.map(loaded.predict, pictures), strict=True):
            np.testing.assert_array_equal(result.transmission, picture)
            assert not result.tiled


def test_a_network_too_large_for_its_weights_is_refused_before_it_is_filled(tmp_path):
    checkpoint = Checkpoint.read(stored(tmp_path, network=NARROW.network | {"width": 128}))
    before = torch.get_rng_state()
    with pytest.raises(UnglassError, match="size mismatch"):
        load_trained(checkpoint, "mine")
    assert torch.equal(torch.get_rng_state(), before)


def test_a_config_saved_by_an_editor_still_loads(tmp_path):
    path = stored(tmp_path) / "config.json"
    path.write_bytes(path.read_text("utf-8").replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_trained(Checkpoint.read(tmp_path), "mine").preset == "narrow"


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("config.json", b"{", "config.json is damaged"),
        ("config.json", b"\xff\xfe", "config.json is damaged"),
        ("config.json", json.dumps({"model_type": "bert"}).encode(), "not from unglass"),
        ("config.json", json.dumps({"format_version": 2}).encode(), "Upgrade unglass"),
        ("model.safetensors", b"other weights", "not saved with config.json"),
    ],
)
def test_a_spoilt_file_is_explained(tmp_path, name, data, cause):
    (stored(tmp_path) / name).write_bytes(data)
    with pytest.raises(UnglassError, match=cause):
        load_trained(Checkpoint.read(tmp_path), "mine")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"weights": pickle.dumps({"weight": 1})}, "does not hold a distill network"),
        ({"weights": to_safetensors({"weight": torch.ones(1)})}, "Missing key"),
        ({"network": {"width": 10**6}}, "width"),
        ({"method": "future"}, "no trainable method 'future'"),
    ],
)
def test_a_foreign_model_is_explained(tmp_path, changes, cause):
    with pytest.raises(UnglassError, match=cause):
        load_trained(Checkpoint.read(stored(tmp_path, **changes)), "mine")
