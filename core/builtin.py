"""The photos that every install has: those that scikit-image ships, all free to use."""

from importlib.resources import files

PHOTOS = (
    *("astronaut.png", "camera.png", "chelsea.png", "coffee.png", "coins.png", "ihc.png"),
    *("motorcycle_left.png", "gravel.png"),
)


def builtin_photo(name: str) -> bytes:
    return (files("skimage") / "data" / name).read_bytes()


def builtin_photos() -> dict[str, bytes]:
    return {name: builtin_photo(name) for name in PHOTOS}
