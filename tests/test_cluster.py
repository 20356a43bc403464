"""One real Dask cluster of two processes on loopback, against what this machine gives alone."""

import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from itertools import count
from pathlib import Path
from uuid import uuid4

import dask
import pytest
from distributed import Client, LocalCluster

from kit import BIN, encode, scene, until
from standins.methods import NRD, Scripted, lay_out, save
from unglass.core import worker
from unglass.core.errors import UnglassError, UnreadableImageError
from unglass.core.home import AtHome
from unglass.core.parallel import parallel_map, require_cluster
from unglass.dataset.workspace import Workspace
from unglass.models.model import Prediction
from unglass.models.scoring import evaluate as evaluation
from unglass.models.scoring.evaluate import evaluate
from unglass.synth import blend
from unglass.synth.blend import synth_blend
from unglass.synth.spheres.run import synthesise_panoramas

IMPATIENT = {"distributed.comm.timeouts.connect": "1s"}


def local_cluster(workers):
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"threads_per_worker": 1, "worker_dashboard_address": "127.0.0.1:0"}
    return LocalCluster(
        n_workers=workers, processes=True, host="127.0.0.1", scheduler_kwargs=scheduler, **options
    )


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def address(client, tmp_path, monkeypatch):
    client.wait_for_workers(2)
    monkeypatch.chdir(tmp_path)  # The workers stay where they started.
    return client.scheduler.address


@pytest.fixture
def photos(address):
    for seed in range(6):
        save(Path(f"photos/{seed}.png"), scene(seed, (96, 64)))
    return Path("photos")


def files(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def both(make, address):
    """Make one dataset here and on the cluster, see that every file is the same, and return it."""
    here, there = (make(workspace=Workspace(uuid4().hex), cluster=c) for c in (None, address))
    assert any(path.suffix == ".parquet" for path in files(here.path))
    assert files(there.path) == files(here.path)
    return there


def test_a_killed_worker_loses_nothing_and_each_worker_loads_the_job_once(address, tmp_path):
    def load():
        (tmp_path / f"loaded-{os.getpid()}-{uuid4()}").touch()
        return 7

    class Heavy:
        def __reduce__(self):
            return load, ()

    heavy, noted, died = Heavy(), [], tmp_path / "died"
    note = AtHome(noted.append)

    def work(number):
        note(number)
        time.sleep(0.02)
        if number == 40 and not died.exists():
            died.touch()
            os._exit(1)
        return number * heavy, os.getpid()

    loaders = lambda: Counter(p.name.split("-")[1] for p in tmp_path.glob("loaded-*"))  # noqa: E731
    results, deadline = [], time.monotonic() + 120
    for result, process in parallel_map(work, count(), cluster=address):
        results.append((result, process))
        assert time.monotonic() < deadline
        if len({process for _, process in results}) == 3:  # The one in its place has joined in.
            break
    assert died.exists()
    assert [result for result, _ in results] == [7 * n for n in range(len(results))]
    assert len(set(noted)) == len(noted) >= len(results)
    assert [*loaders().values()] == [1, 1, 1]


def test_quick_items_share_tasks_and_large_ones_do_not_pile_up(address, client):
    def tasks():
        return client.cluster.scheduler.n_tasks

    before = tasks()
    assert list(parallel_map(abs, range(20_000), cluster=address)) == list(range(20_000))
    assert tasks() - before < 100
    taken = []
    sizes = (taken.append(number) or 5_000_000 for number in range(20))
    for number, _ in enumerate(parallel_map(bytes, sizes, cluster=address)):
        assert len(taken) <= number + 5
    until(lambda: not client.cluster.scheduler.tasks)


def test_blends_are_the_same_bytes_and_damaged_photos_are_told_of(address, photos):
    png = encode(scene(77, (96, 64)), "PNG")
    (photos / "within.png").write_bytes(png[:200] + bytes(500) + png[700:])
    for seed, kind in enumerate(("zip", "tar"), 10):
        save(Path(kind, "packed.png"), scene(seed, (96, 64)))
        shutil.make_archive(f"photos/more-{kind}", kind, kind)
    # Larger than the sheet's cells, which would differ if they were drawn from the stored files.
    made = both(lambda **where: synth_blend("b", photos, count=20, size=240, **where), address)
    assert (made.photos, [item.id for item in made.skipped]) == (8, ["photos/within.png"])


def test_panoramas_are_the_same_bytes(address):
    save(Path("hall.png"), scene(0, (128, 64)))
    both(lambda **where: synthesise_panoramas("hall.png", depth=3, count=3, **where), address)


def test_scores_are_the_same_and_need_no_shared_files(address, workspace):
    import torch

    from unglass.models.distill.method import METHOD, NARROW
    from unglass.models.seen import Seen
    from unglass.models.trained import Trained, place
    from unglass.models.zeroshot import method, model, networks

    torch.manual_seed(0)
    network = place(METHOD.network(NARROW.network), "cpu").eval().requires_grad_(False)
    for weights in network.parameters():
        weights += 0.01 * torch.randn_like(weights)  # Untrained, it would do nothing.
    for name, (_, _, truth) in lay_out(Path("set"), layout=NRD).items():
        save(Path(f"out/{name}.png"), truth // 2)
    run = Trained("run", "quick", Seen(), method.METHOD, place(networks.AutoEncoder(4), "cpu"))
    zeroshot = model.ZeroShot(["steps=1", "size=32"], run)
    zeroshot.settings = replace(zeroshot.settings, warmup_steps=1)
    models = [Trained("net", "narrow", Seen(), METHOD, network), zeroshot, "outputs:out"]
    here, there = (
        evaluate(models, "set", workspace=workspace, examples=1, cluster=c) for c in (None, address)
    )
    assert [r.to_json() for r in there] == [r.to_json() for r in here]
    assert [r.examples for r in there] == [r.examples for r in here]
    assert all(result.summary().gain["psnr"].mean for result in there)

    def predict(blended, sample, folder=Path("set").absolute()):  # noqa: B008
        if sample.id.endswith("c"):
            folder.rename(folder.with_name("gone"))
        return Prediction(sample.pictures["reflection"].open().pixels())

    Path("c.txt").write_text("c")
    assert evaluate([Scripted(predict)], "set", workspace=workspace, ids="c.txt", cluster=address)
    assert Path("gone").exists()


def test_an_evaluation_that_failed_on_a_cluster_goes_on_here(address, workspace, monkeypatch):
    monkeypatch.setattr(evaluation, "SLOW_S", 0)
    rooms = synthesise_panoramas(count=3, splits="test", max_size=64, workspace=workspace).path
    calls = []

    def model(predict):
        scripted = Scripted(predict)
        scripted.version = "1"
        return [scripted]

    def failing(blended, sample):
        if sample.id.endswith("2"):
            raise UnreadableImageError(sample.id, "is odd.")
        return Prediction(blended)

    options = {"workspace": workspace, "metrics": ["psnr"]}
    with pytest.raises(UnreadableImageError) as error:
        evaluate(model(failing), rooms, cluster=address, **options)
    assert str(error.value) == "glass360-0000002 is odd."
    evaluate(model(lambda i, sample: calls.append(sample.id) or Prediction(i)), rooms, **options)
    assert calls == ["glass360-0000002"]


def test_a_file_that_a_worker_cannot_see_is_named(address, photos, workspace, monkeypatch):
    write = blend.write_made
    monkeypatch.setattr(blend, "write_made", lambda *a: photos.rename("gone") and write(*a))
    with pytest.raises(UnglassError, match=r"^The worker on .* shared disk\.$") as error:
        synth_blend("b", photos, size=16, workspace=workspace, cluster=address)
    assert f"cannot open {photos.absolute()}{os.sep}" in str(error.value)
    assert not files(workspace.datasets / "b")


def test_a_worker_with_other_software_is_refused(address, client, monkeypatch):
    def refusal(function=abs):
        with pytest.raises(UnglassError) as error:
            list(parallel_map(function, [1], cluster=address))
        return str(error.value)

    assert "lacks not_there. Install" in refusal(lambda _: __import__("not_there"))
    name = worker.__name__
    client.run(lambda: sys.modules.update({"kept": sys.modules.get(name), name: None}))
    try:
        assert refusal().startswith("The worker tcp://127.0.0.1:")
    finally:
        client.run(lambda: sys.modules.update({name: sys.modules.pop("kept")}))
        client.run(lambda: bool(sys.modules[name] or sys.modules.pop(name)))
    monkeypatch.setitem(worker.versions(), "unglass", "9.9")
    assert "and this machine has 9.9. Install the same" in refusal()


def test_a_cluster_that_cannot_work_is_explained(monkeypatch):
    with socket.socket() as closed, socket.socket() as silent, dask.config.set(IMPATIENT):
        for port in (closed, silent):
            port.bind(("127.0.0.1", 0))
        silent.listen()
        for port in (closed, silent):
            with pytest.raises(UnglassError, match=r"No Dask scheduler answers at 127\.0\.0\.1"):
                require_cluster(f"127.0.0.1:{port.getsockname()[1]}")
        with local_cluster(0) as empty, pytest.raises(UnglassError, match="no worker for 1 s"):
            require_cluster(empty.scheduler_address)
    for typed in ("", "127.0.0.1:port", "http://127.0.0.1"):
        with pytest.raises(UnglassError, match="Give the address that `dask scheduler` prints"):
            require_cluster(typed)
    monkeypatch.delitem(sys.modules, "unglass.core.cluster")
    monkeypatch.setitem(sys.modules, "dask", None)
    with pytest.raises(UnglassError, match=r"--cluster needs dask.*'\.\[cluster\]'"):
        require_cluster("")


@pytest.mark.parametrize("leaving", ["worker", "scheduler"])
def test_a_cluster_that_ends_in_mid_run_is_explained(leaving, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("distributed.client"), "handlers", [caplog.handler])
    options = {"host": "127.0.0.1", "protocol": "tcp", "worker_dashboard_address": "127.0.0.1:0"}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, processes=False, scheduler_kwargs=scheduler, **options) as own:
        results = parallel_map(time.sleep, [0.01] * 10_000, cluster=own.scheduler_address)
        next(results)
        own.scale(0) if leaving == "worker" else own.close()
        words = "has had no worker" if leaving == "worker" else "has stopped"
        with dask.config.set(IMPATIENT), pytest.raises(UnglassError, match=words):
            list(results)
    assert not [record for record in caplog.records if record.name == "distributed.client"]


@pytest.mark.skipif(os.name != "posix", reason="it sends SIGINT")
def test_ctrl_c_leaves_no_task_and_no_partial_file(address, client, workspace):
    words = ["--name", "b", "--count", "100000", "--size", "16", "--workspace", workspace.root]
    line = [BIN / "synth", "blend", *words, "--cluster", address]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        while not client.cluster.scheduler.tasks or not files(workspace.datasets / "b"):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=60)[1]
    assert said == "Stopped. Nothing is lost: run the same command to go on.\n"
    assert (process.returncode, files(workspace.datasets / "b")) == (130, {})
    until(lambda: not client.cluster.scheduler.tasks)
