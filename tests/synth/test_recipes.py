import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kit import photograph, scene
from plain import recipes as plain_recipes
from unglass.core.colour import from_linear, to_linear
from unglass.core.errors import UnglassError
from unglass.synth.recipes.mix import RECIPES, as_tables, read_mix

NAMES = ("astronaut", "coffee", "chelsea", "rocket")


def pair(seed, size):
    return photograph(NAMES[seed % 4], size), photograph(NAMES[(seed + 1) % 4], size)


def draws(recipe, count=2000):
    params = [recipe.draw(np.random.default_rng(seed)) for seed in range(count)]
    return {name: np.array([p[name] for p in params]) for name in params[0]}


def render(name, t, r, seed=0, **fixed):
    [recipe] = read_mix({name: fixed})
    return recipe.render(t, r, **recipe.draw(np.random.default_rng(seed)))


@pytest.mark.parametrize("name", ["linear", "ceilnet", "zhang", "screen"])
def test_a_published_recipe_matches_its_formula(name):
    compared = 0
    for seed in range(12):
        t, r = pair(seed, [(224, 224), (97, 61), (320, 200)][seed % 3])
        params = RECIPES[name].draw(np.random.default_rng(seed))
        ours, plain = (
            RECIPES[name].render(t, r, **params),
            getattr(plain_recipes, name)(t, r, **params),
        )
        assert (ours is None) == (plain is None)
        for image, truth in zip(ours, [*plain, t], strict=True) if ours else ():
            assert np.abs(image.astype(int) - truth).max() <= 1
            compared += 1
    assert compared >= 24


def test_the_physical_recipe_is_close_to_tracing_every_ray():
    for seed in range(8):
        [recipe] = read_mix({"physical": {"coverage": 1, "noise_levels": 0}})
        params, photos = recipe.draw(np.random.default_rng(seed)), pair(seed, (256, 256))
        ours, plain = recipe.render(*photos, **params), plain_recipes.physical(*photos, **params)
        for image, truth in zip(ours, plain, strict=True):
            assert np.abs(image.astype(int) - truth).mean() < 0.3


def test_the_draws_have_the_published_ranges():
    linear, zhang, screen = (draws(RECIPES[name]) for name in ("linear", "zhang", "screen"))
    for values, ends in [
        (linear["alpha"], (0.6, 0.8)),
        (linear["sigma_px"], (0, 2)),
        (draws(RECIPES["ceilnet"])["sigma_px"], (2, 5)),
        (zhang["sigma_px"], (1, 5)),
        (zhang["damping"], (1.08, 1.18)),
        (screen["reflection_gain"], (0.4, 1)),
    ]:
        assert (values.min(), values.max()) == pytest.approx(ends, abs=0.01)
    assert screen["screened"].mean() == pytest.approx(0.7, abs=0.03)
    shares = [np.mean(screen["kernel_px"] == size) for size in (5, 7, 9, 11)]
    assert shares == pytest.approx([0.1, 0.2, 0.3, 0.4], abs=0.03)


def test_zhang_rejects_dark_and_outshone_pairs():
    gray = [np.full((224, 224, 3), level, np.uint8) for level in (10, 60, 200)]
    assert render("zhang", gray[0], gray[0] // 2) is None
    assert render("zhang", gray[1], gray[2]) is None
    assert render("zhang", gray[2], gray[1]) is not None


def test_glass_head_on_passes_what_fresnel_and_absorption_leave():
    t, r = pair(0, (96, 96))
    fixed = {"angle_deg": 0, "fov_deg": 1, "glass_mm": 10, "absorption_per_m": 10, "metering": 0}
    blended, layer, clean = render(
        "physical", t // 2, r, strength=0.2, noise_levels=0, highlights_ev=0, **fixed
    )
    i, b, scene = (to_linear(image).mean(axis=(0, 1)) for image in (blended, layer, clean))
    assert (clean == t // 2).all()
    assert (i - b)[2] / scene[2] == pytest.approx(0.96**2 * np.exp(-0.1), abs=0.003)
    assert b.sum() / i.sum() == pytest.approx(0.2, abs=0.002)


def test_a_lamp_reflects_twice():
    lamp = np.zeros((100, 100, 3), np.uint8)
    lamp[50, 40] = 255
    fixed = {"blur_percent": 0, "ghost_percent": 5, "direction_deg": 0, "coverage": 1}
    fixed |= {"angle_deg": 0, "fov_deg": 1, "absorption_per_m": 0, "strength": 0.002}
    layer = to_linear(render("physical", np.full_like(lamp, 30), lamp, **fixed).reflection)[..., 1]
    assert np.argwhere(layer).tolist() == [[50, 40], [50, 45]]
    assert layer[50, 45] / layer[50, 40] == pytest.approx(0.96**2, abs=0.015)


@given(st.sampled_from(list(RECIPES)), st.integers(0, 999), st.data())
def test_any_value_within_its_limits_renders(name, seed, data):
    ends = {key: data.draw(st.sampled_from(s.limits)) for key, s in RECIPES[name].ranges.items()}
    size = data.draw(st.sampled_from([(16, 16), (33, 20)]))
    t, r = (data.draw(st.sampled_from([0, 1])) * scene(n, size) for n in (seed, seed + 1))
    with np.errstate(all="raise", under="ignore"):
        layers = render(name, t, r, seed, **ends)
    assert layers or name == "zhang"
    assert all(image.shape == t.shape and image.dtype == np.uint8 for image in layers or ())


@pytest.mark.parametrize("name", RECIPES)
def test_it_renders_past_zhang_s_window(name):
    t, r = pair(0, (600, 600))
    assert 1 < np.abs(render(name, t, r // 2).blended.astype(int) - t).mean() < 80


def test_every_level_comes_back_from_linear_light():
    levels = np.arange(256, dtype=np.uint8)
    assert (from_linear(to_linear(levels)).ravel() == levels).all()
    assert from_linear(np.array([-1, 0.18, 1e9, np.inf])).tolist() == [0, 118, 255, 255]


def test_a_mix_is_the_same_however_it_is_written(tmp_path):
    file = tmp_path / "Mix.TOML"
    file.write_bytes(
        b"\xef\xbb\xbf[zhang]\r\n[physical]\r\nweight =\xc2\xa03.0 # most\r\n[linear]\rweight=0"
    )
    spellings = ["physical=3,zhang", " Zhang:1, physical = 3.0", file, str(file)]
    assert len({str(as_tables(read_mix(spec))) for spec in spellings}) == 1
    assert as_tables(read_mix(as_tables(read_mix(file)))) == as_tables(read_mix(file))


def test_longer_lists_are_quantiles():
    [recipe] = read_mix({"physical": {"strength": [0.1, 0.2, 0.9], "glass_mm": 4}})
    values = draws(recipe)
    quartiles = np.quantile(values["strength"], [0.25, 0.5, 0.75])
    assert quartiles == pytest.approx([0.15, 0.2, 0.55], abs=0.04)
    assert set(values["glass_mm"]) == {4}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"", "names no recipe"),
        (b"strength = 0.1", "Put strength under the name of its recipe"),
        (b"[phisical]", "no recipe 'phisical'"),
        (b"[linear]\nalfa = 1", "linear has no 'alfa'. It has alpha, sigma_px, weight"),
        (b"[linear]\nalpha = [0.8, 0.6]", "from the least to the greatest"),
        (b"[linear]\nalpha = nan", "alpha as bare numbers from 0 to"),
        (b"[linear]\nalpha = '0.5'", "alpha as bare numbers"),
        (b"[linear]\nalpha = []", "alpha as bare numbers"),
        (b"[linear]\nweight = -1", "weight as bare numbers"),
        (b"[screen]\nkernel_px = [4]", "odd"),
        (b"[screen]\nscreened = [0, 1]", "one number"),
        (b"[linear]\nalpha = 0,5", "line 2"),
        ("[linear]".encode("utf-16"), "UTF-8"),
        pytest.param(b"#" * 200_000, "over 100 kB", id="huge"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "r.toml").write_bytes(text)
    with pytest.raises(UnglassError, match=rf"r\.toml.*{cause}"):
        read_mix(tmp_path / "r.toml")
