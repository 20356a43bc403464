"""The recipes' formulas, written out plainly in float64, to check and time ours against."""

import numpy as np
from scipy.ndimage import gaussian_filter, zoom


def blur(image, sigma, radius=None):
    return gaussian_filter(image, sigma, mode="mirror", radius=radius, axes=(0, 1))


def stored(*images):
    return [np.rint(255 * np.clip(image, 0, 1)).astype(np.uint8) for image in images]


def damped(t, r, factor):
    r = r.copy()
    for channel in range(3):
        overflow = r[..., channel] - (1 - t[..., channel])
        if (overflow > 0).any():
            r[..., channel] -= factor * overflow[overflow > 0].mean()
    return np.clip(r, 0, 1)


def linear(t, r, alpha, sigma_px):
    layer = (1 - alpha) * blur(r / 255, sigma_px)
    return stored(alpha * (t / 255) + layer, layer)


def ceilnet(t, r, sigma_px, kernel_px, damping):
    t = t / 255
    layer = damped(t, blur(r / 255, sigma_px, int(kernel_px) // 2), damping)
    return stored(t + layer, layer)


def zhang(t, r, sigma_px, damping, transmission_gain, vignette_px, vignette_x, vignette_y, darkest):
    scene, behind = (t / 255) ** 2.2, (r / 255) ** 2.2
    layer = damped(scene, blur(behind, sigma_px, int(np.ceil(2 * sigma_px))), damping)
    y, x = np.mgrid[: t.shape[0], : t.shape[1]]
    x, y = x + vignette_x * (550 - t.shape[1]) - 279.5, y + vignette_y * (550 - t.shape[0]) - 279.5
    layer = layer * np.exp(-(x**2 + y**2) / (2 * vignette_px**2))[..., None]
    blended, reflection = stored(
        (transmission_gain * scene + layer) ** (1 / 2.2), layer ** (1 / 2.2)
    )
    return (
        None
        if blended.max() < 255 * darkest or reflection.mean() > t.mean()
        else [blended, reflection]
    )


def screen(t, r, transmission_gain, reflection_gain, sigma_px, kernel_px, screened, damping):
    t = transmission_gain * (t / 255)
    r = reflection_gain * blur(r / 255, sigma_px, int(kernel_px) // 2)
    if screened:
        return stored(t + r - t * r, r)
    r = damped(t, r, damping)
    return stored(t + r, r)


def physical(t, r, *, strength, blur_percent, ghost_percent, coverage, pattern, **p):
    """Every pixel has its own ray here, and fresh noise."""
    rng, (height, width) = np.random.default_rng(round(pattern * 1e5)), t.shape[:2]
    turn, angle = np.radians([p["direction_deg"], p["angle_deg"]])
    y, x = np.mgrid[:height, :width] + 0.5
    reach = np.tan(np.radians(p["fov_deg"] / 2))
    rays = np.dstack([(2 * x / width - 1) * reach, (2 * y / height - 1) * reach, np.ones_like(x)])
    normal = [np.sin(angle) * np.cos(turn), np.sin(angle) * np.sin(turn), np.cos(angle)]
    outer = np.clip(rays @ normal / np.linalg.norm(rays, axis=2), 0.05, 1)[..., None]
    inner = np.sqrt(1 - (1 - outer**2) / 1.5**2)
    face = ((outer - 1.5 * inner) / (outer + 1.5 * inner)) ** 2 / 2
    face += ((inner - 1.5 * outer) / (inner + 1.5 * outer)) ** 2 / 2
    kept = np.exp(-p["absorption_per_m"] * p["glass_mm"] / 1000 / inner * [1.1, 0.93, 1])

    behind = decoded(r)
    behind *= 2 ** (p["highlights_ev"] * behind**4)
    cast = (behind.mean(axis=(0, 1)) + 1e-3) ** p["neutral"]
    behind = blur(behind, blur_percent / 100 * max(t.shape))
    dx, dy = (round(ghost_percent / 100 * max(t.shape) * f(turn)) for f in (np.cos, np.sin))
    padded = np.pad(behind, [(abs(dy),) * 2, (abs(dx),) * 2, (0, 0)], "symmetric")
    ghost = padded[abs(dy) - dy :, abs(dx) - dx :][:height, :width]
    behind = behind + np.mean((1 - face) ** 2 * kept**2) * ghost
    tint = 2 ** np.array([p["warmth_ev"] / 2, p["green_ev"], -p["warmth_ev"] / 2])
    layer = behind * face * tint / cast
    field = zoom(rng.random((3, 3), np.float32), 32 / 3, mode="nearest", grid_mode=True)
    ramp = np.clip((1.3 * coverage - field.ravel().argsort().argsort() / 32**2) / 0.3, 0, 1)
    lit = (0.04 + 0.96 * ramp**2 * (3 - 2 * ramp)).reshape(32, 32)
    layer *= zoom(lit, (height / 32, width / 32), order=1, mode="nearest", grid_mode=True)[
        ..., None
    ]

    exposed = decoded(t) * (1 - strength) ** p["metering"]
    scene = exposed * (1 - face) ** 2 * kept
    layer *= strength / (1 - strength) * scene.sum() / layer.sum()
    light = scene + layer
    light += 2 * p["noise_levels"] / 255 * np.sqrt(light) * rng.standard_normal(light.shape)
    return stored(encoded(light), encoded(layer), encoded(exposed))


def decoded(image):
    level = image / 255
    return np.where(level <= 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4)


def encoded(light):
    light = np.clip(light, 0, 1)
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
