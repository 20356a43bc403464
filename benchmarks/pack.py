"""Packing `full` for 12 MP triplets, against `datasets` and against the disk. Needs 10 GB free."""

import os
import shutil
import statistics
import tempfile
from pathlib import Path

from .harness import alone, large_triplet

ROLES = ("blended", "reflection", "transmission")
DISTINCT = 20  # The other triplets are hard links to these, so every reader finds them cached.


def main():
    with tempfile.TemporaryDirectory() as folder:
        root, out = Path(folder, "data"), Path(folder, "out")
        _fill_store(root, 200)

        def measure(job):
            os.sync()
            out.mkdir()
            result = alone(job, root, out)
            shutil.rmtree(out)
            return result

        jobs = (unglass_full, datasets_from_paths, datasets_from_generator, copy_and_sync)
        rounds = [[measure(job) for job in jobs] for _ in range(3)]
        for job, results in zip(jobs, zip(*rounds, strict=True), strict=True):
            _report(200, job, *map(statistics.median, zip(*results, strict=True)))
        _report(200, unglass_rebuild, *[measure(unglass_rebuild) for _ in range(2)][-1])


def _report(count, job, seconds, megabytes):
    print(
        f"{count:>5} triplets, {job.__name__:<24}{seconds:7.1f} s {megabytes:7.0f} MB", flush=True
    )


def _fill_store(root, count):
    import msgspec

    from unglass.capture import protocol
    from unglass.capture.desk import Desk
    from unglass.core.image import Photo
    from unglass.core.words import Role
    from unglass.dataset.triplet import Triplet, new_id
    from unglass.dataset.workspace import Workspace

    desk = Desk(Workspace(root))
    for seed in range(len(desk.triplets), DISTINCT):
        triplet = Triplet(id=new_id(), location="Lab")
        for role, data in zip(Role, large_triplet(seed), strict=True):
            photos = [Photo("a.jpg", data)]
            desk.add_shot(triplet, photos, lambda t, s, r=role: protocol.with_shots(t, {r: s}))
        desk.judge(triplet.id)
        desk.propose_scene(triplet.id)
        desk.change([triplet], protocol.accept)
    models = list(desk.triplets.values())
    for index in range(len(models), count):
        model = models[index % DISTINCT]
        copy = msgspec.structs.replace(model, id=new_id())
        folder = desk.store.folder(copy)
        folder.mkdir()
        for role in Role:
            (folder / f"{role}.jpg").hardlink_to(desk.store.path(model, role))
        (folder / "sample.json").write_bytes(msgspec.json.encode(copy))


def _paths(root):
    return {role: sorted(map(str, root.glob(f"captures/*/*/{role}.jpg"))) for role in ROLES}


def unglass_full(root, out):
    """All that `build_dataset` does, for the one config."""
    from unglass.dataset import build

    def work():
        workspace = build.Workspace(root)
        samples = build.resolve(workspace.captures).samples
        samples = build.assign_splits(build.prepare(samples, [], workspace, None))
        written = build.write_dataset(out / "nrd", samples, [build.Config("full")])
        assert written.count == len(_paths(root)["blended"])

    return work


def unglass_rebuild(root, out):
    from unglass.dataset.build import Workspace, build_dataset

    return lambda: build_dataset("nrd", workspace=Workspace(root))


def _datasets():
    import datasets

    datasets.disable_progress_bars()
    return datasets, datasets.Features(dict.fromkeys(ROLES, datasets.Image()))


def datasets_from_paths(root, out):
    """As `push_to_hub` makes its shards. It neither strips metadata nor waits for the disk."""
    datasets, features = _datasets()

    def work():
        data = datasets.Dataset.from_dict(_paths(root), features)
        for index in range(5):
            shard = data.shard(5, index).with_format("arrow")
            embed = datasets.table.embed_table_storage
            shard.map(embed, batched=True, keep_in_memory=True).to_parquet(out / f"{index}.parquet")

    return work


def datasets_from_generator(root, out):
    datasets, features = _datasets()

    def rows():
        for paths in zip(*_paths(root).values(), strict=True):
            yield {r: {"bytes": Path(p).read_bytes()} for r, p in zip(ROLES, paths, strict=True)}

    def work():
        options = {"cache_dir": str(out / "cache"), "writer_batch_size": 10}
        data = datasets.Dataset.from_generator(rows, features, **options)
        data.to_parquet(out / "all.parquet", batch_size=10)

    return work


def copy_and_sync(root, out):
    def work():
        with (out / "copy").open("wb") as file:
            for paths in _paths(root).values():
                file.writelines(Path(path).read_bytes() for path in paths)
            os.fsync(file.fileno())

    return work
