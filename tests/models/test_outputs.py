import shutil

import pytest

from kit import encode, triplet
from standins.methods import SIZE, Scripted, lay_out, save
from unglass.core.errors import UnglassError
from unglass.models.scoring.evaluate import evaluate

NEVER = Scripted(lambda *_: pytest.fail("a fault was found late"))


@pytest.fixture
def truths(tmp_path, monkeypatch):
    """The set's truths, which out/ holds as perfect results."""
    monkeypatch.chdir(tmp_path)
    shots = lay_out(tmp_path / "set")
    shutil.copytree("set/transmission_layer", "out")
    return {name: images[2] for name, images in shots.items()}


def is_perfect(*data, model="outputs:out", **options):
    return all(r.summary().mean["psnr"] == 100 for r in evaluate(model, data, **options))


def test_outputs_are_found_by_id_or_by_stem_however_they_are_saved(truths, tmp_path):
    (tmp_path / "out/a.png").rename("out/set-a.png")
    (tmp_path / "out/b.png").unlink()
    (tmp_path / "out/deeper").mkdir()
    (tmp_path / "out/deeper/B.TIF").write_bytes(encode(truths["b"], "TIFF"))
    for litter in ("._c.png", "c.txt", "unrelated.png"):
        (tmp_path / "out" / litter).write_bytes(b"")
    assert is_perfect("set")
    assert is_perfect("set", model=f"outputs:{shutil.make_archive('out', 'zip', 'out')}")


def test_a_stem_that_repeats_needs_its_folder(tmp_path):
    for n in range(2):
        blended, _, truth = triplet(n, SIZE)
        save(tmp_path / f"sir2/{n}/m.png", blended)
        save(tmp_path / f"sir2/{n}/g.png", truth)
        save(tmp_path / f"out/{n}/m.png", truth)
    assert is_perfect(tmp_path / "sir2", model=f"outputs:{tmp_path}/out")
    (tmp_path / "out/0/m.png").unlink()
    with pytest.raises(UnglassError, match=r"m\.png fits both sir2-0 and sir2-1"):
        evaluate(f"outputs:{tmp_path}/out", tmp_path / "sir2")


def test_one_file_never_serves_two_datasets_unless_they_share_the_picture(truths, tmp_path):
    assert is_perfect("set", shutil.copytree("set", "copy"))
    lay_out(tmp_path / "other", {"a": triplet(8, SIZE)})
    with pytest.raises(UnglassError, match="fits both set-a and other-a"):
        evaluate([NEVER, "outputs:out"], ["set", "other"])


@pytest.mark.parametrize(
    ("name", "make", "words"),
    [
        ("c.png", None, "out has no output for set-c"),
        ("c.png", lambda t: encode(t[:, :60], "PNG"), r"c\.png is 60×48, and must be 64×48"),
        ("c.png", lambda t: encode(t, "PNG")[:-99], r"c\.png is cut short"),
        ("c.jpg", encode, "both fit set-c"),
        ("blended/c.png", encode, "both fit set-c"),
        ("set-c.png", encode, "both fit set-c"),
    ],
)
def test_a_faulty_output_stops_the_run_before_it_starts(truths, tmp_path, name, make, words):
    path = tmp_path / "out" / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(make(truths["c"])) if make else path.unlink()
    with pytest.raises(UnglassError, match=words):
        evaluate([NEVER, "outputs:out"], "set")


def test_only_the_thesis_protocol_takes_outputs_at_its_own_size(truths, tmp_path):
    assert is_perfect("set", protocol="thesis")
    save(tmp_path / "out/a.png", triplet(0, (256, 256))[2])
    assert len(evaluate("outputs:out", "set", protocol="thesis")[0].rows) == 3
    with pytest.raises(UnglassError, match="is 256×256, and must be 64×48"):
        evaluate("outputs:out", "set")
