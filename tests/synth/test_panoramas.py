import io
import json

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from kit import DATA, encode, needs_data, scene
from spheres import exr, gpano, png16, radiance
from unglass.core.errors import UnglassError
from unglass.core.image import Photo
from unglass.core.panorama import locate
from unglass.core.words import Role
from unglass.dataset.resolve import resolve
from unglass.dataset.workspace import Workspace
from unglass.synth.cli import app
from unglass.synth.spheres.run import synthesise_panoramas
from unglass.synth.spheres.sources import find_sources

SIZE = 128, 64


def picture(seed, format="JPEG"):
    return encode(scene(seed, SIZE), format)


def millimetres(value):
    return png16(np.full(SIZE[::-1], value))


@pytest.fixture
def put(tmp_path, monkeypatch):
    """Write files below a folder of the test's own, which is also the working one."""
    monkeypatch.chdir(tmp_path)

    def put(files):
        for name, data in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(data)
        return tmp_path

    return put


@pytest.fixture
def make(workspace):
    def make(*arguments, **options):
        result = synthesise_panoramas(*arguments, workspace=workspace, **options)
        return resolve(result.path).samples

    return make


def command(line):
    return CliRunner().invoke(app, ["360", *line.split(), "--workspace", "data"])


def drawn(sample):
    return json.loads(sample.metadata.synthesis)


def test_the_command_writes_a_dataset_that_datasets_opens(put, load, tmp_path):
    light = scene(2, SIZE).astype(np.float32) / 50
    files = {"a.JPG": picture(0), "b.png": picture(1, "PNG"), "notes.txt": b"no picture"}
    files |= {
        "c.hdr": radiance(light),
        "d.exr": exr(RGB=light[::-1]),
        "b_depth.png": millimetres(9),
    }
    put({f"in/{name}": data for name, data in files.items()})
    options = "--depth 3 --yaw 190 --pitch 5 --fov 100x80 --glass-distance 0.4 --splits test --json"
    result = command(f"{tmp_path}/in --name g {options}")
    answer = json.loads(result.stdout)
    assert (answer["count"], answer["splits"]) == (4, {"test": 4})
    assert "Left out 1 depth map" in result.stderr
    rows = list(load(answer["path"])["test"])
    names = sorted(json.loads(row["synthesis"])["source"]["name"] for row in rows)
    assert names == ["a.JPG", "b.png", "c.hdr", "d.exr"]
    for row in rows:
        blended, reflection, clean, mask = (np.asarray(row[c]) for c in (*Role, "glass_mask"))
        assert (blended[mask == 0] == clean[mask == 0]).all()
        assert not reflection[mask == 0].any()
        assert (blended != clean).any(axis=2)[mask == 255].mean() > 0.9
        assert mask[32, 0] == mask[32, -1] == 255
        assert [row[f"glass_{angle}_deg"] for angle in ("yaw", "pitch", "fov")] == [-170, 5, 100]
        assert (row["projection"], row["subset"]) == ("equirect", "physical")
        assert b'GPano:ProjectionType="equirectangular"' in row["blended"].info["xmp"]
        assert json.loads(row["synthesis"])["wall_m"] == [[3]]
    stored = (path for path in (tmp_path / "data").rglob("*") if path.is_file())
    assert not any(tmp_path.name.encode() in path.read_bytes() for path in stored)


def test_with_no_input_the_built_in_rooms_fill_every_split(make):
    samples = make(max_size=128, recipe="linear")
    assert len({sample.scene for sample in samples}) == len(samples) == 12
    assert {sample.split for sample in samples} == {"train", "validation", "test"}
    assert all(8 < sample.report.psnr < 18 for sample in samples)


def test_a_sample_depends_on_the_seed_its_index_and_the_panoramas_alone(put, make):
    put({f"{n}.jpg": picture(n) for n in range(3)})
    first = make(["0.jpg", "1.jpg", "2.jpg"], "a", count=5, workers=1)
    again = make(["2.jpg", "0.jpg", "1.jpg"], "b", count=4, workers=3)
    other = make(["0.jpg", "1.jpg", "2.jpg"], "c", count=2, seed=1)
    assert [(s.version, s.metadata) for s in again] == [(s.version, s.metadata) for s in first[:4]]
    assert len({sample.pose for sample in first + other}) == 7


def test_shards_are_reused_until_something_that_decides_them_changes(put, workspace):
    def written(**options):
        options = {"depth": "d.png", "workspace": workspace} | options
        return synthesise_panoramas("a.jpg", **options).shards_written

    put({"a.jpg": picture(0), "d.png": millimetres(3000)})
    assert [written(), written(), written(depth_unit="1/512"), written()] == [1, 0, 1, 1]
    put({"d.png": millimetres(4000)})
    assert [written(), written(depth=3), written(depth="3:4")] == [1, 1, 1]


def test_a_panorama_and_its_copies_keep_to_one_split(put, make):
    put({f"in/{n}.jpg": picture(n) for n in range(4)} | {"in/copy.jpg": picture(0)})
    samples = make("in", count=8, splits="34/33/33", depth=3)
    places = {(drawn(sample)["source"]["name"], sample.scene, sample.split) for sample in samples}
    assert sorted(name for name, _, _ in places) == ["0.jpg", "1.jpg", "2.jpg", "3.jpg"]
    assert len({split for _, _, split in places}) > 1
    (alone,) = make("in/copy.jpg", "b", splits="34/33/33", depth=3)
    assert ("0.jpg", alone.scene, alone.split) in places


def test_a_cropped_sphere_is_stored_whole(put, make):
    put({"a.jpg": encode(scene(0, (128, 40)), xmp=gpano((256, 128), (256, 80), (0, 20)))})
    stored = make("a.jpg")[0].pictures[Role.BLENDED].read()
    assert locate(Photo("a", stored)).is_whole
    lit = np.asarray(Image.open(io.BytesIO(stored))).any(axis=(1, 2))
    assert np.flatnonzero(lit).tolist() == list(range(10, 50))


@pytest.mark.parametrize(
    ("pictures", "maps", "folder"),
    [
        (["p/Hall.jpg", "p/yard.jpg"], ["d/hall.png", "d/yard_depth.png"], "d"),
        (["p/a_rgb.png", "p/b.jpg"], ["p/a_depth.png", "p/b.png"], "p"),
        (["p/a/1.jpg", "p/b/1.jpg"], ["d/a/1.png", "d/b/1.png"], "d"),
        (["p/1/rgb_rawlight.png", "p/2/rgb_rawlight.png"], ["p/1/depth.png", "p/2/depth.png"], "p"),
        (["p/rgb/1_rgb.png", "p/rgb/2_rgb.png"], ["p/depth/1_depth.png", "p/depth/2.png"], "p"),
    ],
)
def test_maps_are_matched_by_name(put, pictures, maps, folder):
    put({name: picture(n, "PNG") for n, name in enumerate(pictures)})
    root = put({name: millimetres(1000 * (n + 1)) for n, name in enumerate(maps)})
    scenes = [
        source.load() for source in find_sources([root / "p"], Workspace(), root / folder).sources
    ]
    metres = {scene.name: scene.depth.metres.mean() for scene in scenes}
    assert metres == pytest.approx({str(root / name): n + 1 for n, name in enumerate(pictures)})


def test_maps_that_disagree_on_their_unit_are_asked_about(put):
    holed = np.full(SIZE[::-1], 1024)
    holed[0] = 65535
    put({"p/a.jpg": picture(0), "p/b.jpg": picture(1), "p/a.png": png16(holed)})
    folder = put({"p/b.png": millimetres(1024)}) / "p"
    with pytest.raises(UnglassError, match=r"b\.png seems to be in millimetres.*--depth-unit"):
        find_sources([folder], Workspace(), folder)
    sources = find_sources([folder], Workspace(), folder, "1/512").sources
    assert [source.load().depth.metres.max() for source in sources] == [2, 2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a.jpg flat.jpg", "flat.jpg (64×48) is no 360° panorama"),
        ("mixed", "flat.jpg (64×48) is no 360° panorama"),
        ("gone.jpg", "no file or folder gone.jpg"),
        ("maps", "only depth maps"),
        ("a.jpg --depth 3m", "neither metres"),
        ("a.jpg --depth 0", "--depth cannot be 0"),
        ("a.jpg --depth 2:nan", "--depth cannot be nan"),
        ("a.jpg --depth b.jpg", "b.jpg is an ordinary picture"),
        ("b.jpg --depth maps", "b.jpg has no depth map"),
        ("a.jpg b.jpg --depth maps/a.png", "one depth map, for 2 panoramas"),
        ("--depth maps", "No panorama is given"),
        ("a.jpg --depth maps --glass-distance 5", "nearer than the glass"),
        ("front.jpg", "front.jpg: it is cropped"),
        ("a.jpg --fov 1 --yaw 0 --pitch 0", "covers no pixel of a.jpg"),
        ("a.jpg --fov 180", "--fov cannot be 180"),
        ("a.jpg --fov wide", "Cannot read --fov"),
        ("a.jpg --pitch 91", "--pitch cannot be 91"),
        ("a.jpg --glass-distance -1", "--glass-distance cannot be -1"),
        ("a.jpg --recipe zhang", "linear or physical"),
    ],
)
def test_bad_input_is_refused_by_name(put, line, message):
    flat = encode(scene(0, (64, 48)))
    front = encode(scene(0, (32, 32)), xmp=gpano((128, 64), (32, 32), (48, 16)))
    put({"a.jpg": picture(0), "b.jpg": picture(1), "maps/a.png": millimetres(2000)})
    root = put({"flat.jpg": flat, "mixed/flat.jpg": flat, "front.jpg": front})
    result = command(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert not [path for path in (root / "data/datasets").glob("*/**/*") if path.is_file()]


@needs_data
def test_real_maps_beside_their_panoramas():
    folder = DATA / "panoramas/depth"
    sources = find_sources([folder], Workspace(), folder).sources
    medians = {s.facts["depth_unit"]: np.median(s.load().depth.metres) for s in sources}
    assert medians == pytest.approx({"m": 1.95, "mm": 1.633}, abs=0.01)


def test_one_room_in_three_lights_is_one_scene(workspace, tmp_path):
    for seed, name in enumerate(["rgb_rawlight", "rgb_warmlight", "rgb_coldlight", "albedo"]):
        Image.fromarray(scene(seed, (128, 64))).save(tmp_path / f"{name}.png")
    Image.fromarray(np.full((64, 128), 3000, np.uint16)).save(tmp_path / "depth.png")
    for _ in range(2):  # The workspace is within the folder.
        made = synthesise_panoramas(tmp_path, depth=tmp_path, workspace=workspace)
        assert list(made.splits.values()) == [3]
    assert len({sample.scene for sample in resolve(made.path).samples}) == 1
