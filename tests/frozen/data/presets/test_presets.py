import hashlib
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pandas as pd
import pytest

from frozen.data.presets import download, presets
from frozen.data.presets.presets import KuaiRandRelease, resolve
from frozen.data.presets.simulators.kuairand import Size, simulate
from frozen.errors import AssayError
from tests.frozen.data.logs import write_spec


@pytest.fixture
def failures():
    """The statuses that the server gives first."""
    return []


@pytest.fixture
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(download, "time", SimpleNamespace(sleep=waits.append))
    return waits


def official_archive(parent, users=20, rows=(200, 70, 100)):
    """Simulated rows, with the files and the columns of the real release."""
    folder = parent / "KuaiRand-Pure"
    simulate(folder, Size(users, users // 2, rows, rows[0] // 4), seed=0)
    (folder / "truth.parquet").unlink()
    (folder / "data/video_features_statistic_pure.csv").write_text("video_id,plays\n0,5\n")

    people, videos = (folder / f"data/{name}_pure.csv" for name in ("user_features", "video_features_basic"))
    flags = {
        f"onehot_feat{number}": lambda table, size=number + 2: table.user_id % size * 1.0
        for number in range(18)
    }
    pd.read_csv(people).assign(**flags).to_csv(people, index=False)
    pd.read_csv(videos).assign(music_type=9.0, upload_dt="2022-04-10").to_csv(videos, index=False)

    archive = folder.with_suffix(".tar.gz")
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(folder, folder.name)
    return archive


@pytest.fixture
def mirror(tmp_path, monkeypatch, failures):
    """A loopback server that holds an archive in the official layout."""
    archive = official_archive(tmp_path / "mirror")
    folder = archive.with_name("KuaiRand-Pure")
    release = KuaiRandRelease(folder.name, hashlib.md5(archive.read_bytes()).hexdigest(), 0.6)

    class Host(SimpleHTTPRequestHandler):
        def do_GET(self):
            nameless = self.headers["User-Agent"].startswith("python-requests")
            if not (nameless or failures):
                return super().do_GET()
            self.send_response(403 if nameless else failures.pop(0))
            self.send_header("Retry-After", "3")
            return self.end_headers()

    with HTTPServer(("127.0.0.1", 0), partial(Host, directory=folder.parent)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(presets, "URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setitem(presets.RELEASES, "kuairand-pure", release)
        yield archive
        server.shutdown()


def test_a_preset_is_downloaded_once_and_never_uses_the_statistics_table(mirror, tmp_path):
    spec = resolve("kuairand-pure", tmp_path)
    for path in spec.files():
        assert path.read_bytes() == (mirror.parent / "KuaiRand-Pure/data" / path.name).read_bytes()
    assert not list((tmp_path / "data").rglob("*statistic*"))
    assert (spec.simulated, spec.refit, spec.ties, spec.published_valid) == (False, False, "row_order", 0.6)
    mirror.unlink()
    assert resolve("kuairand-pure", tmp_path) == spec


def test_a_failed_download_leaves_nothing_behind(mirror, tmp_path):
    mirror.write_bytes(b"cut short")
    with pytest.raises(AssayError, match="wrong checksum"):
        resolve("kuairand-pure", tmp_path)
    with pytest.raises(AssayError, match="wrong checksum"):
        resolve(str(mirror), tmp_path)
    mirror.unlink()
    with pytest.raises(AssayError, match=r"Cannot download.*HTTP 404.*save it as"):
        resolve("kuairand-pure", tmp_path)
    assert not list((tmp_path / "data").iterdir())


def test_a_busy_host_is_tried_again_but_not_for_ever(mirror, tmp_path, failures, waits):
    failures += [503] * download.ATTEMPTS
    with pytest.raises(AssayError, match="HTTP 503"):
        resolve("kuairand-pure", tmp_path)
    assert waits == [3, 4, 8, 16]
    failures += [429, 502]
    assert resolve("kuairand-pure", tmp_path).name == "kuairand-pure"


def test_an_archive_or_folder_on_disk_serves(mirror, tmp_path):
    unpacked = resolve("mirror/KuaiRand-Pure", tmp_path)
    assert unpacked.name == "kuairand-pure"
    assert resolve(str(mirror), tmp_path).portable() == unpacked.portable()


def test_a_spec_is_found_by_path_or_by_name(tmp_path, monkeypatch):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/log.csv").touch()
    spec = write_spec(tmp_path / "shop")
    monkeypatch.setenv("ASSAY_DATA", str(tmp_path))
    assert resolve("shop/dataset.yaml", tmp_path) == resolve("shop", tmp_path / "elsewhere") == spec
    with pytest.raises(AssayError, match="'shoop' is not a preset"):
        resolve("shoop", tmp_path)
