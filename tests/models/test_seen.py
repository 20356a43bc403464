import json

import cv2
import msgspec
import numpy as np
import pytest

from kit import DATA, encode, exposed, light, moved, needs_data, photograph, scene
from unglass.core.errors import UnglassError
from unglass.core.files import digest
from unglass.core.scenes import signature
from unglass.core.words import Role
from unglass.dataset.resolve import resolve
from unglass.dataset.sample import Metadata, Picture, Sample
from unglass.dataset.scenes import signature_of
from unglass.models import seen as module
from unglass.models.seen import SEEN_FILE, Seen

VIEW = photograph(size=(640, 480))


def sample(id, data, **metadata):
    data = data if isinstance(data, bytes) else encode(data)
    return Sample(id, {Role.TRANSMISSION: Picture(id, id, lambda: data)}, Metadata(**metadata))


def record(*images):
    return Seen.of({digest(image.tobytes()): signature(image) for image in images})


def test_a_scene_is_known_again_in_other_pictures_under_other_ids(workspace, tmp_path):
    (path := tmp_path / SEEN_FILE).write_bytes((record(VIEW) | record(scene(0), scene(1))).encode())
    same = {
        "reframed": moved(VIEW, 90, 30, degrees=5)[0],
        "zoomed": VIEW[80:400, 100:560],
        "turned": np.rot90(VIEW),
        "evening": exposed(light(VIEW) * [0.3, 0.25, 0.15]),
        "other camera": cv2.resize(scene(1), (640, 480)),
    }
    others = {"coffee": photograph("coffee"), "shapes": scene(2), "blank": VIEW * 0, "cut": b"\xff"}
    samples = [sample(*item) for item in (others | same).items()]
    assert Seen.read(path).among(samples, workspace) == list(same)


def test_a_blend_is_known_by_either_photo_and_a_photo_by_its_file(workspace):
    file = encode(scene(0))

    def blend(id, *digests):
        photos = {role: {"digest": d} for role, d in zip(list(Role)[1:], digests, strict=True)}
        return sample(id, scene(1), synthesis=json.dumps({"photos": photos}))

    samples = [blend("r", digest(file), "b"), blend("t", "a", digest(file)), blend("no", "a", "b")]
    samples += [sample("file", file), sample("foreign", scene(2), synthesis='{"photos": [1]}')]
    assert Seen.of({}, [digest(file)]).among(samples, workspace) == ["r", "t", "file"]


def test_an_empty_record_reads_no_picture(workspace):
    unreadable = Sample("a", {Role.BLENDED: Picture("a", "a", pytest.fail)})
    assert Seen().among([unreadable], workspace) == []


def test_the_file_does_not_tell_where_any_corner_is():
    corners = signature(VIEW)
    shuffled = np.random.default_rng(0).permutation(corners)
    shuffled["xy"] = 0
    assert Seen.of({"a": corners}) == Seen.of({"a": shuffled})


def test_a_large_set_keeps_fewer_codes_and_still_knows_its_pictures(workspace, monkeypatch):
    monkeypatch.setattr(module, "_MAX_CODES", 150)
    seen = record(*map(scene, range(3)))
    assert sum(map(len, seen.codes.values())) == 150 * 32
    assert seen.among([sample(str(n), scene(n)) for n in range(5)], workspace) == list("012")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "damaged"),
        (msgspec.msgpack.encode([1]), "damaged"),
        (msgspec.msgpack.encode(Seen({"a": b"odd"})), "damaged"),
        (msgspec.msgpack.encode({"format_version": 2, "codes": 0}), "Upgrade"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, content, cause):
    (tmp_path / SEEN_FILE).write_bytes(content)
    with pytest.raises(UnglassError, match=cause):
        Seen.read(tmp_path / SEEN_FILE)


@needs_data
def test_berkeley_s_leaks_are_found(workspace):
    ids = [f"berkeley-train-{n}" for n in (10, 11, 24, 28, 38, 45, 48, 77, 1, 2, 5, 50)]
    train = [s for s in resolve(DATA / "berkeley/train").samples if s.id in ids]
    seen = Seen.of({s.view.digest: signature_of(s.view) for s in train})
    found = seen.among(resolve(DATA / "berkeley/test").samples, workspace)
    assert sorted(int(id.split("-")[-1]) for id in found) == [9, 12, 25, 29, 39, 46, 47, 58]
