import errno
import fcntl
import hashlib
import shutil
import socket
from dataclasses import replace
from types import SimpleNamespace

import h5py
import numpy as np
import pytest

from compogen import InputError, progress
from compogen.data import load_dataset
from compogen.data.cache import locked
from compogen.data.catalogue import PUBLISHED
from compogen.data.readers.published import fetch, fetched_file
from compogen.errors import DataNotFetched
from compogen.store import ownership
from tests.data.helpers import everything, noise, npz_bytes

IMAGES = noise(128, (64, 64, 3))
MPI3D = npz_bytes(images=IMAGES)


def grid(n_factors):
    return np.indices([2] * n_factors).reshape(n_factors, -1).T


def publish(server, name, content):
    server.content = content
    if PUBLISHED[name].md5:
        PUBLISHED[name] = replace(PUBLISHED[name], md5=hashlib.md5(content).hexdigest())


def assert_fetched(name="mpi3d-real", images=IMAGES):
    data = load_dataset(name)
    assert (data.name, data.factor_info) == (name, PUBLISHED[name].factors)
    assert np.array_equal(data.factors, grid(len(data.sizes)))
    assert np.array_equal(everything(data), images)


def assert_not_fetched(name="mpi3d-real"):
    with pytest.raises(DataNotFetched, match=f"compogen data fetch {name}"):
        load_dataset(name)


@pytest.mark.parametrize(
    "content",
    [
        MPI3D,
        npz_bytes(np.savez_compressed, images=IMAGES),
        npz_bytes(images=IMAGES.transpose(0, 3, 1, 2).copy(), labels=grid(7)),
    ],
    ids=["plain", "compressed", "channels first with labels"],
)
def test_mpi3d_is_downloaded_once_with_progress(server, content):
    assert_not_fetched()
    server.content, reports = content, []
    with progress.listening(lambda *report: reports.append(report)):
        fetch("mpi3d-real")
    fetch("mpi3d-real")
    assert_fetched()
    assert server.starts == [0]
    assert ("Downloading mpi3d-real.npz", len(content), len(content), "bytes") in reports


def test_3d_shapes(server, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("images", data=IMAGES[:64], compression="gzip", chunks=(20, 8, 8, 1))
        file["labels"] = grid(6) * [0.1, 0.1, 0.1, 0.07, 1, 4.3] + [0, 0, 0, 0.75, 0, -30]
    publish(server, "3dshapes", (tmp_path / "a.h5").read_bytes())
    fetch("3dshapes")
    assert_fetched("3dshapes", IMAGES[:64])


def test_dsprites_and_its_checksum(server):
    masks = IMAGES[:32, ..., 0] // 128
    content = npz_bytes(np.savez_compressed, imgs=masks, latents_classes=np.pad(grid(5), [(0, 0), (1, 0)]))
    server.content = content
    with pytest.raises(InputError, match=r"MD5 is \w+, not 7da33b31.*deleted"):
        fetch("dsprites-published")
    assert_not_fetched("dsprites-published")
    publish(server, "dsprites-published", content)
    fetch("dsprites-published")
    assert_fetched("dsprites-published", masks[..., None] * 255)


def test_a_broken_connection_is_taken_up_by_itself(server):
    server.content, server.script = MPI3D, [slice(300_000), slice(300_000)]
    fetch("mpi3d-real")
    assert_fetched()
    assert 0 == server.starts[0] < server.starts[1] < server.starts[2]


@pytest.mark.parametrize("meanwhile", ["nothing", "another file", "a shorter file", "no ranges"])
def test_an_interrupted_download_goes_on_only_if_it_can(server, meanwhile):
    earlier = {"another file": npz_bytes(images=IMAGES[::-1]), "a shorter file": MPI3D * 3}
    server.content = earlier.get(meanwhile, MPI3D)
    server.script = [slice(len(server.content) // 2), 503]
    with pytest.raises(InputError, match=r"503.*keeps the .* MB"):
        fetch("mpi3d-real")
    assert_not_fetched()
    server.content, server.knows_ranges = MPI3D, meanwhile != "no ranges"
    fetch("mpi3d-real")
    assert_fetched()
    assert (server.starts[-1] > 0) == (meanwhile == "nothing")


@pytest.mark.parametrize("during", ["Downloading", "Reading"])
def test_ctrl_c_loses_no_bytes(server, during):
    def interrupt(task, done, total, unit):
        if task.startswith(during) and done > total / 2:
            raise KeyboardInterrupt

    server.content = MPI3D
    with pytest.raises(KeyboardInterrupt), progress.listening(interrupt):
        fetch("mpi3d-real")
    assert_not_fetched()
    fetch("mpi3d-real")
    assert_fetched()
    assert all(start > len(MPI3D) / 2 for start in server.starts[1:])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (MPI3D[:-5000], "cut short"),
        (MPI3D[:9000] + b"flipped" + MPI3D[9007:], "CRC"),
        (b"<html>Sign in</html>", "array file"),
        (npz_bytes(images=IMAGES[:100]), "100×64×64×3 uint8, not 128×64×64×3 uint8"),
        (npz_bytes(images=IMAGES.astype(np.int16)), "int16"),
        (npz_bytes(images=IMAGES, labels=grid(7)[::-1]), "labels are not that grid"),
    ],
    ids=["truncated", "flipped", "page", "shape", "type", "order"],
)
def test_a_wrong_download_is_deleted_and_the_next_one_works(server, cache, content, cause):
    server.content = content
    with pytest.raises(InputError, match=f"{cause}.*deleted"):
        fetch("mpi3d-real")
    assert_not_fetched()
    assert not list(cache.rglob("*.npz*"))
    server.content = MPI3D
    fetch("mpi3d-real")
    assert_fetched()


def test_a_download_that_is_damaged_later_can_be_replaced(server):
    server.content = MPI3D
    fetch("mpi3d-real")
    fetched_file("mpi3d-real").write_bytes(MPI3D[:-5000])
    with pytest.raises(InputError, match="deleted"):
        fetch("mpi3d-real")
    fetch("mpi3d-real")
    assert_fetched()


def test_a_server_that_is_down(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match=r"no network.*--from"):
        fetch("mpi3d-real")


def test_too_little_disk_costs_no_download(server, monkeypatch):
    server.content = npz_bytes(np.savez_compressed, images=IMAGES // 64 * 64)
    for free, step in ((1000, "download"), (len(server.content), "unpack")):
        with monkeypatch.context() as patch:
            patch.setattr(shutil, "disk_usage", lambda _, free=free: SimpleNamespace(free=free))
            with pytest.raises(InputError, match=f"cannot {step}.*COMPOGEN_CACHE"):
                fetch("mpi3d-real")
        assert_not_fetched()
    server.script = [500]
    fetch("mpi3d-real")
    assert_fetched(images=IMAGES // 64 * 64)


def test_a_users_own_file_is_verified_and_left_where_it_is(server, tmp_path, cache):
    path = tmp_path / "mine.npz"
    with pytest.raises(InputError, match="no direct address"):
        fetch("mpi3d-complex")
    path.write_bytes(MPI3D[:-5000])
    with pytest.raises(InputError, match="cut short"):
        fetch("mpi3d-complex", str(path))
    assert path.stat().st_size == len(MPI3D) - 5000
    path.write_bytes(MPI3D)
    fetch("mpi3d-complex", str(path))
    assert_fetched("mpi3d-complex")
    assert sum(file.stat().st_size for file in cache.rglob("*") if file.is_file()) < 10_000
    assert server.starts == []
    path.unlink()
    assert_not_fetched("mpi3d-complex")


def test_an_unlabelled_file_of_mpi3ds_size_opens_by_its_path(server, tmp_path):
    (tmp_path / "mine.npz").write_bytes(MPI3D)
    server.content = MPI3D
    assert load_dataset(tmp_path / "mine.npz").fingerprint == fetch("mpi3d-toy").fingerprint


def test_the_cache_can_be_moved(server, cache, tmp_path, monkeypatch):
    server.content = MPI3D
    fetch("mpi3d-real")
    monkeypatch.setenv("COMPOGEN_CACHE", str(cache.rename(tmp_path / "elsewhere")))
    assert_fetched()


def test_the_cache_needs_no_flock_and_outlives_a_dead_owner_on_another_host(server, cache, monkeypatch):
    def no_flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", no_flock)
    monkeypatch.setattr(ownership, "LEASE_SECONDS", 0.3)
    monkeypatch.setattr(ownership, "_HEARTBEAT_SECONDS", 0.05)
    entry = cache / "images/source/state.words"
    with locked(entry):
        marker = entry.with_name("filling.lease").read_text().replace(socket.gethostname(), "elsewhere")
    (cache / "published").mkdir()
    for path in (entry.with_name("filling.lease"), cache / "published/mpi3d-real.lease"):
        path.write_text(marker)
    entry.with_name("lock").touch()
    with locked(entry):
        assert "elsewhere" not in entry.with_name("filling.lease").read_text()
    server.content = MPI3D
    fetch("mpi3d-real")
    assert_fetched()
