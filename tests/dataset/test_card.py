import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from kit import capture, difference, encode, moved, photo, triplet
from unglass.core.errors import UnglassError
from unglass.dataset.build import build_dataset
from unglass.dataset.card import Card
from unglass.dataset.resolve import resolve
from unglass.dataset.summary import Split, Summary


def build(workspace, *sources):
    return build_dataset("nrd", sources, workspace=workspace, splits="test").path / "README.md"


def test_it_is_made_from_the_data(workspace, load):
    blended, reflection, transmission = triplet(0, (1600, 1200))
    shots = photo(blended), reflection, moved(transmission, 2)[0]
    capture(workspace, shots, location="Hall")
    capture(workspace, triplet(1), triplet(2))
    text = (card := build(workspace)).read_text()

    rows = load(card.parent)["test"]
    pairs = [(np.asarray(row["blended"]), np.asarray(row["transmission"])) for row in rows]
    psnr = np.mean([peak_signal_noise_ratio(*pair) for pair in pairs])
    ssim = np.mean([structural_similarity(*pair, channel_axis=2) for pair in pairs])
    assert f"| test | 3 | {psnr:.2f} dB | {ssim:.4f} |" in text
    for part in ("| Lab | 2 |\n| Hall | 1 |", "## Protocol", "| Samples with an error | 0 |"):
        assert part in text
    assert "has not chosen a licence" in text

    sheet = Card.read(card.parent).summary.sheet
    assert f"]({sheet})" in text
    first_cell = Image.open(card.with_name(sheet)).crop((6, 6, 230, 174)).resize((16, 12))
    assert min(difference(first_cell, row["blended"].resize((16, 12))) for row in rows) < 4


def test_imported_sets_are_credited(workspace, tmp_path):
    for seed, name in enumerate(("SIR2", "attic")):
        (folder := tmp_path / name / "1").mkdir(parents=True)
        for mark, image in zip("mrg", triplet(seed), strict=True):
            (folder / f"{mark}.jpg").write_bytes(encode(image))
    text = build(workspace, tmp_path / "SIR2", tmp_path / "attic").read_text()
    assert "- **SIR2** is SIR², by Wan, Shi, Duan, Tan and Kot" in text
    assert "- **attic**\n" in text
    assert "## Protocol" not in text


def test_the_owner_s_words_are_kept_and_users_text_stays_text(workspace):
    capture(workspace, triplet(0), location="<b>[x](y) | z")
    card = build(workspace)
    typed = "license: mit\n# for the paper\nversion: 1.10  # not 1.1\nlanguage:\n- no\n"
    edited = card.read_text().replace("---\n", f"---\n{typed}", 1) + "\nCite us.\n"
    edited = edited.replace("configs:\n", "configs:\n- {config_name: mine, data_files: x.csv}\n")
    edited = edited.replace("## Use", "Shot in winter.\n\n## Use").replace("# nrd", "# Our NRD")
    card.write_bytes(edited.replace("\n", "\r\n").encode("utf-8-sig"))
    capture(workspace, triplet(1))
    text = build(workspace).read_text()
    for part in ("Cite us.", "Shot in winter.", "# Our NRD", "Samples: ", "Samples: 2", "## Use"):
        assert text.count(part) == 1
    assert typed in text
    assert "The licence is mit." in text
    assert "not chosen" not in text
    assert "| &#60;b&#62;&#91;x&#93;(y) &#124; z | 1 |" in text
    assert build(workspace).read_text() == text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format_version: 1", "format_version: 2", "format version 2"),
        ("format_version: 1", "format_version: .inf", "YAML header"),
        ("- default/", "- ../", "which no build writes"),
        ("- split: ", "- split: ../", "which no build writes"),
        ("tags:", "tags: [", "YAML header"),
    ],
)
def test_a_card_that_cannot_be_trusted_is_left_alone(workspace, old, new, message):
    capture(workspace, triplet(0))
    card = build(workspace)
    card.write_text(text := card.read_text().replace(old, new))
    with pytest.raises(UnglassError, match=message):
        build(workspace)
    assert card.read_text() == text


WORDS = st.text(st.sampled_from("ab #-`<!>:\n"), min_size=1).map(str.strip).filter(bool)


@given(WORDS, WORDS, WORDS)
def test_a_card_reads_back_as_it_was_written(above, below, location):
    counts = {"locations": {location: {"test": 1}}}
    summary = Summary(splits={"test": Split(1)}, counts=counts, repo="a/b", year=2027)
    card = Card({"pretty_name": location}, above, below, summary=summary)
    read = Card.parse(card.encode("b"), "card")
    assert (read.above, read.below, read.summary) == (above, below, summary)
    assert read.encode("b") == card.encode("b")


@pytest.mark.parametrize(
    "header",
    [
        "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
        f"a: &a {'x' * 10_000}\nb: [{'*a, ' * 1000}]\n",
        "a: &a [*a]\n",
        "a: b\n" * 1_100_000,
    ],
    ids=["doubled", "repeated", "endless", "long"],
)
def test_a_header_that_comes_to_too_much_is_refused(tmp_path, header):
    (tmp_path / "README.md").write_text(f"---\n{header}unglass: {{}}\n---\n")
    with pytest.raises(UnglassError, match=r"README\.md .* over 5 MB.* Shorten it"):
        resolve(tmp_path)


def test_a_header_may_have_aliases():
    assert Card.parse(b"---\na: &a [x]\nb: *a\n---\n", "card").header == {"a": ["x"], "b": ["x"]}
