"""Every command in the order of a project, each with its Python function and its floor."""

import os
import pkgutil
import shutil
import tempfile
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from standins.hub import Hub
from unglass.core.parallel import parallel_map
from unglass.core.words import Backing

from . import floors
from .real import DATA, blended_triplet, photos

STORE, SETS = "unglass-data/captures", "unglass-data/datasets"
SHOTS, RECORDS = f"{STORE}/*/*/*.jpg", f"{STORE}/*/*/sample.json"


class Scale(NamedTuple):
    name: str
    triplets: int
    size: tuple[int, int]
    photo_size: tuple[int, int]  # of the one photo to clean
    blends: int
    panoramas: int
    sources: str  # of those panoramas
    steps: int


SMALL = Scale("Small", 10, (600, 400), (600, 400), 100, 2, "*_1k.jpg", 20)
USUAL = Scale("Usual", 200, (4000, 3000), (4000, 3000), 10_000, 9, "*_4k.jpg", 200)
TENFOLD = Scale("Tenfold", 2000, (4000, 3000), (8160, 6120), 100_000, 90, "*_4k.jpg", 200)


class Step(NamedTuple):
    line: str  # the command
    function: partial  # these two get ready, and return the work to time
    floor: partial
    makes: str = ""  # what to delete before each run
    spends: str = ""  # what no later step needs


def steps(scale):
    count, blends, black = scale.triplets // 10, scale.blends, Backing.BLACK
    spheres = sorted((DATA / "panoramas/jpeg").glob(scale.sources))[: scale.panoramas]
    return {
        "capture cameras": Step(
            "capture cameras", _call("capture.cameras:find_cameras"), partial(floors.detect)
        ),
        "capture session": Step(
            f"capture session --location Lab --camera sim --backing black --count {count}",
            partial(_session, count),
            partial(floors.simulate, count),
            makes=STORE,
            spends=STORE,
        ),
        "capture check": Step(
            "capture check card/00000.jpg card/00002.jpg --reflection card/00001.jpg",
            _call("core.checks:check_files", *(f"card/0000{n}.jpg" for n in (0, 2, 1))),
            partial(floors.decode, "card/0000[012].jpg"),
        ),
        "capture import": Step(
            "capture import card --location Lab --backing black",
            _call("capture.importing:import_photos", "card", "Lab", backing=black),
            partial(floors.decode_and_copy, "card/*"),
            makes=STORE,
            spends="card",
        ),
        "capture review --json": Step(
            "capture review --json", _call("capture.desk:Desk"), partial(floors.parse, RECORDS)
        ),
        "capture review, the TUI": Step("", partial(_review), partial(floors.bare_table, RECORDS)),
        "dataset audit, triplets": Step(
            f"dataset audit {STORE} --config full --html audit.html",
            partial(_audit, STORE, config="full"),
            partial(floors.decode, SHOTS),
        ),
        "dataset build": Step(
            "dataset build nrd --keep-flagged",
            _call("dataset.build:build_dataset", "nrd", keep_flagged=True),
            partial(floors.decode_and_copy, SHOTS),
            makes=f"{SETS}/nrd",
            spends=STORE,
        ),
        "dataset export": Step(
            "dataset export nrd --layout nrd --out exported",
            _call("dataset.export:export_dataset", "nrd", "nrd", "exported"),
            partial(floors.unpack_shards, "nrd"),
            makes="exported",
        ),
        "synth calibrate": Step(
            "synth calibrate nrd --out glass.toml",
            _call("synth.calibrate:calibrate", "nrd", "glass.toml"),
            partial(floors.decode_shards, "nrd"),
        ),
        "dataset push": Step(
            "dataset push nrd",
            _call("dataset.hub.push:push_dataset", "nrd"),
            partial(floors.upload, f"{SETS}/nrd", "dataset"),
            makes="hub",
            spends=f"{SETS}/nrd",
        ),
        "dataset pull": Step(
            "dataset pull ada/nrd --name pulled",
            _call("dataset.hub.pull:pull_dataset", "ada/nrd", name="pulled"),
            partial(floors.download, "ada/nrd"),
            makes=f"{SETS}/pulled home",
            spends="hub",
        ),
        "synth 360": Step(
            f"synth 360 {' '.join(map(str, spheres))} --count {scale.panoramas}",
            _call("synth.spheres.run:synthesise_panoramas", spheres, count=scale.panoramas),
            partial(floors.synthesise, spheres, 1, "glass360", scale.panoramas),
            makes=f"{SETS}/glass360",
            spends=f"{SETS}/glass360",
        ),
        "synth blend": Step(
            f"synth blend {DATA / 'photos'} --name blends --count {blends}",
            _call("synth.blend:synth_blend", "blends", DATA / "photos", count=blends),
            partial(floors.synthesise, photos(), 2, "blends", blends),
            makes=f"{SETS}/blends",
        ),
        "dataset info": Step(
            "dataset info blends",
            _call("dataset.info:dataset_info", "blends"),
            partial(floors.read_columns, "blends"),
        ),
        "dataset audit, blends": Step(
            "dataset audit blends --html audit.html",
            partial(_audit, "blends"),
            partial(floors.decode_shards, "blends"),
        ),
        "models eval": Step(
            "models eval input blends --split all",
            _call("models.scoring.evaluate:evaluate", "input", "blends", split="all"),
            partial(floors.decode_shards, "blends", ["blended", "transmission"]),
        ),
        "models train": Step(
            f"models train distill blends --steps {scale.steps} --name net",
            _call(
                "models.training.train:train", "distill", "blends", steps=scale.steps, name="net"
            ),
            partial(floors.bare_steps, scale.steps),
            makes="unglass-data/runs",
        ),
        "models push": Step(
            "models push net",
            _call("models.publish.push:push_model", "net"),
            partial(floors.upload, "unglass-data/runs/net", "model", ["model.*", "config.*"]),
            makes="hub",
        ),
        "models remove, a photo": Step(
            "models remove photo.jpg --out clean",
            _call("models.removal.remove:remove", "photo.jpg", "clean"),
            partial(floors.decode_and_encode, "photo.jpg"),
            makes="clean",
        ),
        "models remove, a folder": Step(
            "models remove album --out clean",
            _call("models.removal.remove:remove", "album", "clean"),
            partial(floors.decode_and_encode, "album/*"),
            makes="clean",
        ),
    }


@contextmanager
def project(scale):
    """Work in a new folder that has a card of photos. Yield a function that deletes from it."""
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        Hub(Path(folder, "hub")) as hub,
        patch.dict(os.environ, hub.environment(Path(folder, "home"))),
    ):

        def delete(names):
            for name in [*names.split(), "unglass-data/cache", floors.OUT]:
                shutil.rmtree(name, ignore_errors=True)
            if not hub.folder.exists():
                hub.repos.clear()
            for needed in (hub.folder, floors.OUT):
                needed.mkdir(exist_ok=True)
            os.sync()

        _shoot(scale)
        yield delete


def _shoot(scale):
    card, album = Path("card"), Path("album")
    card.mkdir()
    album.mkdir()
    triplets = parallel_map(partial(blended_triplet, size=scale.size), range(scale.triplets))
    for number, data in enumerate(data for triplet in triplets for data in triplet):
        (card / f"{number:05}.jpg").write_bytes(data)
        if number % 30 == 0:
            (album / f"{number:05}.jpg").write_bytes(data)
    Path("photo.jpg").write_bytes(blended_triplet(0, scale.photo_size)[0])


def _call(name, /, *arguments, **options):
    return partial(_imported, name, arguments, options)


def _imported(name, arguments, options):
    return partial(pkgutil.resolve_name(f"unglass.{name}"), *arguments, **options)


def _session(count):
    from unglass.capture.cameras.sim import SimCamera
    from unglass.capture.session import Session

    def work():
        with Session("Lab", SimCamera(), backing=Backing.BLACK) as session:
            while session.kept < count:
                session.shoot()
                list(session.poll())

    return work


def _review():
    import asyncio

    from unglass.capture.desk import Desk
    from unglass.capture.tui.review import ReviewApp

    async def work():
        desk = Desk()
        async with ReviewApp(desk, desk.at(None)).run_test(size=(160, 48)) as pilot:
            await pilot.pause()

    return lambda: asyncio.run(work())


def _audit(data, **options):
    from unglass.dataset.audit import audit_dataset
    from unglass.dataset.audit_page import write_audit_page

    return lambda: write_audit_page(audit_dataset(data, **options), Path("audit.html"))
