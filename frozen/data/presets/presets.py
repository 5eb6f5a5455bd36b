"""Turn a data set's name into its spec. Every experiment does so, which is why heavy imports are late."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from frozen import scratch
from frozen.data.spec.spec import Spec, load_spec
from frozen.errors import AssayError

URL = "https://zenodo.org/records/10439422/files/"


@dataclass(frozen=True)
class KuaiRandRelease:
    folder: str
    md5: str
    published_valid: float | None = None


RELEASES = {
    "kuairand-pure": KuaiRandRelease("KuaiRand-Pure", "0820331067a3784d9691136f772b35a7", 0.6014695),
    "kuairand-1k": KuaiRandRelease("KuaiRand-1K", "6b0b9c8222d67fcd4c676218edca3f1f", 0.6451),
    "kuairand-27k": KuaiRandRelease("KuaiRand-27K", "3e3c799a24e2d23a4d2c757fbf9adf59"),
}
SHOP = "simulated-shop"
SIMULATED = ("simulated", "simulated-pure", "simulated-1k", SHOP)
PRESETS = (*SIMULATED, *RELEASES)

# video_features_statistic is left out on purpose: it averages the test days too.
USER_COLUMNS = dict.fromkeys(["user_active_degree", "is_video_author"], "category")
USER_COLUMNS |= dict.fromkeys(["follow_user_num", "fans_user_num", "register_days"], "number")
ITEM_COLUMNS = dict.fromkeys(["author_id", "video_type", "upload_type", "music_id"], "category")
ITEM_COLUMNS |= {"tag": "list"}
# The simulated presets lack these.
REAL_USER_COLUMNS = {f"onehot_feat{number}": "category" for number in range(18)}
REAL_ITEM_COLUMNS = {"music_type": "category", "upload_dt": "time"}


def resolve(dataset: str, home: Path) -> Spec:
    """Return the spec of a preset, a spec file, a KuaiRand folder or archive, or a name under $ASSAY_DATA."""
    store = home.resolve() / "data"
    if dataset == SHOP:
        from frozen.data.presets.simulators import shop

        folder = _fill_once(store / SHOP, shop.write)
        return Spec.model_validate({"name": SHOP, **shop.spec(folder)})
    if dataset in SIMULATED:
        return kuairand_spec(_fill_once(store / dataset, lambda out: _simulate(dataset, out)), dataset)
    if dataset in RELEASES:
        return _release_spec(dataset, store, store / f"{RELEASES[dataset].folder}.tar.gz")

    path = home.resolve() / Path(dataset).expanduser()
    for name, release in RELEASES.items():
        if path.name == f"{release.folder}.tar.gz" and path.is_file():
            return _release_spec(name, store, path)
        if any(_tables_folder(path).glob(f"log_standard_4_08_to_4_21_{name.removeprefix('kuairand-')}*.csv")):
            is_simulated = (path / "truth.parquet").exists()
            return kuairand_spec(path, "simulated" if is_simulated else name)

    file = spec_file(dataset, home)
    if file:
        return _noted_if_unofficial(load_spec(file))
    raise AssayError(
        f"There is no dataset spec at {path}, and {dataset!r} is not a preset ({', '.join(PRESETS)})."
    )


def spec_file(dataset: str, home: Path) -> Path | None:
    """Return the YAML file that a data set's name means. A preset has none."""
    if dataset in PRESETS or dataset.endswith(".tar.gz"):
        return None
    path = home.resolve() / Path(dataset).expanduser()
    places = [path, path / "dataset.yaml"]
    if root := os.environ.get("ASSAY_DATA"):
        places.append(Path(root) / dataset / "dataset.yaml")
    return next(filter(Path.is_file, places), None)


def kuairand_spec(folder: Path, name: str = "simulated") -> Spec:
    """Return the spec of the official protocol, for a folder in KuaiRand's layout."""

    def find(prefix: str) -> list[Path]:
        files = sorted(_tables_folder(folder.resolve()).glob(f"{prefix}_*.csv"))
        if files:
            return files
        raise AssayError(f"{folder} has no {prefix}_*.csv. Delete the folder to fetch it again.")

    release = RELEASES.get(name)
    as_of = None if release else date(2022, 4, 7)
    of_users = USER_COLUMNS | (REAL_USER_COLUMNS if release else {})
    of_items = ITEM_COLUMNS | (REAL_ITEM_COLUMNS if release else {})
    return Spec.model_validate(
        {
            "name": name,
            "log": find("log_standard_4_08_to_4_21") + find("log_standard_4_22_to_5_08"),
            "random_log": find("log_random"),
            "user": "user_id",
            "item": "video_id",
            "time": "time_ms",
            "day": "date",
            "label": "long_view",
            "context": {"tab": "category", "hourmin": "category", "duration_ms": "number"},
            "trusted": ["tab"],  # where the video was shown, which decides much and is known beforehand
            "users": {"file": find("user_features")[0], "columns": of_users, "as_of": as_of},
            "items": {"file": find("video_features_basic")[0], "columns": of_items, "as_of": as_of},
            "split": {"valid": "2022-04-22", "test": "2022-04-29", "end": "2022-05-09"},
            "ties": "row_order",
            "refit": False,
            "duplicates": "keep",  # the official split has them
            "baseline_fields": ["user_id", "video_id", "author_id", "tab", "duration_ms"],
            "simulated": release is None,
            "published_valid": release.published_valid if release else None,
        }
    )


def _noted_if_unofficial(spec: Spec) -> Spec:
    """Return the spec, with a note if it bears KuaiRand's name and is not one of the official splits."""
    is_official = spec.published_valid is not None or spec.name in RELEASES
    if spec.name.startswith("kuairand") and not is_official and not spec.note:
        spec.note = "not the official KuaiRand split"
    return spec


def _tables_folder(folder: Path) -> Path:
    return folder / "data" if (folder / "data").is_dir() else folder


def _fill_once(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Return `folder`, which `fill` makes if it is missing. It appears whole or not at all."""
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with scratch.folder("fetch", folder.parent) as partial:
            fill(partial / folder.name)
            if not folder.is_dir():
                (partial / folder.name).rename(folder)
    return folder


def _simulate(name: str, out: Path) -> None:
    from frozen.data.presets.simulators.kuairand import SIZES, simulate

    simulate(out, SIZES[name], seed=0)


def _release_spec(name: str, store: Path, archive: Path) -> Spec:
    release = RELEASES[name]
    return kuairand_spec(_fill_once(store / release.folder, lambda out: _unpack(release, archive, out)), name)


def _unpack(release: KuaiRandRelease, archive: Path, out: Path) -> None:
    """Put the archive's tables in `out/data`. All else stays in the temporary folder that holds `out`."""
    from frozen.data.presets import download

    files = download.unpack(URL + archive.name, release.md5, archive, out.with_name("unpacked"))
    (out / "data").mkdir(parents=True)
    for file in files:
        if file.match("[!.]*.csv") and "statistic" not in file.name:
            file.rename(out / "data" / file.name)
