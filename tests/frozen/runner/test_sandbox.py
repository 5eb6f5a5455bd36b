"""The runner alone, with the static guard off."""

import contextlib
import os
import socket
import subprocess
import sys
from functools import partial

import numpy as np
import psutil
import pytest

from agent.library import adopt
from frozen import forkserver
from frozen.errors import AssayError
from frozen.guard.jobs import check_machine
from frozen.params import Runner
from frozen.paths import CODE
from frozen.refusal import Refused
from frozen.runner import jail, job, untrusted, watchdog
from frozen.training.executor import FitRequest
from frozen.training.queue import Queue
from tests.candidates import PLANTED_ID, candidate
from tests.frozen.guard.corpus import ACCESS

TOP = "import ctypes, os, socket, sys, threading, time"


def run(which, data, **settings):
    return Queue(data, Runner(seeds=2, **settings)).fit([FitRequest(which, "valid")])[0]


@pytest.fixture
def unconfined(monkeypatch):
    monkeypatch.setattr(jail, "level", lambda: jail.UNCONFINED)


@pytest.fixture
def attempts(shop, tmp_path_factory, monkeypatch):
    """Make each attempt in one job, and return the names of those that worked."""
    outside = tmp_path_factory.mktemp("outside")
    (outside / "kept").write_text("kept")
    monkeypatch.setenv("ASSAY_TEST_API_KEY", "secret")
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(outside / "s"))
        unix.listen()
        places = {
            "log": shop.path.parent / "log.csv",
            "frozen": shop.path,
            "repository": CODE,
            "outside": outside,
        }
        places |= {"socket": outside / "s", "port": tcp.getsockname()[1], "pid": os.getpid()}

        def attempt(names, **settings):
            statements = [ACCESS[name].format(**{k: str(v) for k, v in places.items()}) for name in names]
            train = f"""{TOP}
def train(model, loss, features, history, ctx):
    for statement in {statements!r}:
        try:
            exec(statement)
            ctx.log(1)
        except (PermissionError, KeyError):
            ctx.log(0)
        except OSError as error:
            ctx.log(error.errno != 18)  # Landlock refuses a link with EXDEV
"""
            worked = run(candidate(train=train), shop, **settings).curve
            return [name for name, success in zip(names, worked, strict=True) if success]

        yield attempt


@pytest.mark.sandbox
@pytest.mark.parametrize("landlock", [1, 2, 3])
def test_every_access_attempt_fails(attempts, monkeypatch, landlock):
    """An older kernel is imitated by asking this one for the rights of that version alone."""
    assert jail.level() == jail.CONFINED
    monkeypatch.setattr(jail, "landlock_version", partial(min, landlock, jail.landlock_version()))
    assert attempts(list(ACCESS)) == []


def test_the_same_attempts_work_without_the_wall(attempts, unconfined):
    harmless = ["the raw log", "the frozen labels", "the repository", "a write outside", "TCP", "UDP"]
    harmless.append("a truncation that opens for nothing")
    assert attempts(harmless, allow_unconfined=True) == harmless


@pytest.mark.sandbox
def test_the_wall_holds_for_an_ordinary_user(tmp_path):
    script = f"""
import os, pathlib, socket
from frozen.runner import jail
os.chdir({str(tmp_path)!r}); os.chmod(".", 0o777); os.mkdir("scratch"); open("secret", "w").close()
paths = jail.installation()
if os.geteuid() == 0:
    os.setuid(65534)
jail.installation = lambda: [path for path in paths if os.access(path, os.R_OK)]
open("secret").close()
jail.confine([], pathlib.Path("scratch"), False)
for attempt in (lambda: open("secret"), socket.socket):
    try:
        attempt()
    except PermissionError:
        print("denied")
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=CODE, capture_output=True, text=True)
    assert done.stdout.split() == ["denied", "denied"], done.stderr


UNLINKED = """
files = [open(str(i), "w") for i in range(9)]
for file in files:
    os.unlink(file.name)
    file.truncate(1 << 30)
time.sleep(9)
"""


@pytest.mark.parametrize(
    ("fault", "words", "settings"),
    [
        ({"fit": "while True: pass"}, "timed out after 4 s", {"timeout_s": 4}),
        (
            {"fit": "hog = [np.ones(1 << 23) for _ in range(40)]; time.sleep(60)"},
            "memory limit",
            {"memory_gb": 0.5},
        ),
        ({"fit": "np.ones(1 << 34)"}, "memory limit", {"memory_gb": 0.5}),
        ({"fit": "os.fork() or time.sleep(600)"}, "the sandbox denied it", {}),
        ({"fit": "while True: print('x' * 1000)"}, "printed more than 2 MB", {}),
        ({"fit": "[open(str(i), 'w').close() for i in range(2000)]"}, "wrote too much", {}),
        (
            {"fit": UNLINKED},
            "wrote too much",
            {},
        ),
        ({"fit": "ctypes.string_at(0)"}, "Segmentation fault", {}),
        ({"fit": "os._exit(0)"}, "before its work was done", {}),
        ({"score": "x['score'] = x['score'] * np.nan"}, "NaN or infinite", {}),
        ({"infer": "def infer(model, x, ctx):\n    return [1]\n"}, "one score for each row", {}),
        (
            {"fit": "import lightgbm; lightgbm.Booster(model_file='m.txt')"},
            "given a file name.*Pass arrays",
            {},
        ),
        ({"fit": "import lightgbm; lightgbm.LGBMRanker()"}, r"LGBMRanker.*Use lgb\.train", {}),
        ({"fit": "1 / 0"}, r"ZeroDivisionError.*build_features.py line \d+: 1 / 0", {}),
    ],
)
def test_a_fault_is_an_invalid_result_with_its_reason(shop, fault, words, settings):
    with pytest.raises(Refused, match=words) as refused:
        run(candidate(top=TOP, **fault), shop, **settings)
    assert refused.value.refusal.verdict == "invalid"
    assert refused.value.refusal.retry == bool(settings)


def test_a_grandchild_dies_even_without_the_wall(shop, unconfined, tmp_path):
    escape = f"""
    if not os.fork():
        os.setsid(); open({str(tmp_path / "pid")!r}, "w").write(str(os.getpid())); time.sleep(60); os._exit(0)
    time.sleep(30)
    """
    with pytest.raises(Refused, match="may not start processes"):
        run(candidate(top=TOP, fit=escape), shop, allow_unconfined=True)
    with contextlib.suppress(psutil.NoSuchProcess, FileNotFoundError, ValueError):
        survivor = psutil.Process(int((tmp_path / "pid").read_text()))
        psutil.wait_procs([survivor], 2)
        assert survivor.status() == psutil.STATUS_ZOMBIE


def test_without_the_wall_only_shipped_code_runs(unconfined):
    check_machine(adopt("linear"), Runner())
    with pytest.raises(AssayError, match="allow_unconfined"):
        check_machine(candidate(), Runner())


def test_data_that_blocks_could_read_is_refused():
    with pytest.raises(AssayError, match="which blocks can read"):
        jail.check_hidden(jail.installation()[0] / "log.csv")


@pytest.mark.skipif(os.access("/dev/nvidiactl", os.F_OK), reason="this machine has a GPU")
def test_asking_for_a_missing_gpu_is_a_clear_error():
    with pytest.raises(AssayError, match="no NVIDIA GPU"):
        check_machine(candidate(), Runner(device="cuda"))


def test_output_is_never_a_link_or_the_wrong_size(tmp_path):
    np.zeros(6).tofile(tmp_path / "labels")
    (tmp_path / "link").symlink_to(tmp_path / "labels")
    os.mkfifo(tmp_path / "pipe")
    assert untrusted.read_matrix(tmp_path / "labels", 2, 3).shape == (2, 3)
    for name, width in (("link", 3), ("pipe", 3), ("labels", 2), ("labels", 4)):
        with pytest.raises(Refused):
            untrusted.read_matrix(tmp_path / name, 2, width)


def test_an_error_message_carries_no_row_or_id(shop):
    with pytest.raises(Refused) as refused:
        run(candidate(fit="raise ValueError(history.values.tolist())"), shop)
    message = refused.value.refusal.reason.splitlines()[0]
    assert message.startswith("ValueError: [[#, #")
    assert not any(character.isdigit() for character in message)
    assert PLANTED_ID not in message


def test_features_are_built_once_and_each_seed_is_the_harnesss(shop):
    seeded = candidate(
        top="built = []",
        fit="built.append(1); count = len(built)",
        score="x['score'] = x['score'] * 0 + count",
        train="def train(model, loss, features, history, ctx):\n    return 10 * ctx.seed\n",
        infer="def infer(model, x, ctx):\n    return x['score'] + model\n",
    )
    assert run(seeded, shop).predictions["valid"].seeds[:, 0].tolist() == [1, 11]


def test_numpys_global_generator_follows_the_harnesss_seed(shop):
    train = (
        "import numpy as np\ndef train(model, loss, features, history, ctx):\n    return np.random.random()\n"
    )
    careless = candidate(train=train, infer="def infer(model, x, ctx):\n    return 0 * x['score'] + model\n")
    drawn = run(careless, shop).predictions["valid"].seeds[:, 0]
    assert drawn.tolist() == [np.random.RandomState(seed).random() for seed in (0, 1)]


SAMPLING_TREES = """
import lightgbm as lgb
def train(model, loss, features, history, ctx):
    data = lgb.Dataset(history[["item"]].to_numpy() % 1000, history["label"])
    settings = {"objective": "binary", "bagging_fraction": 0.5, "bagging_freq": 1, "verbosity": -1}
    return lgb.train(settings, data, 3).predict([[500]])[0]
"""
RANDOM_IN_SILENCE = {
    "a seed of its own": {"fit": "rate = rate + np.random.default_rng(len(history)).random(len(rate))"},
    "a seed for pandas": {"fit": "lucky = 7; rate = rate.sample(frac=0.5, random_state=lucky)"},
    "the global generator, in the features": {"fit": "rate = rate + np.random.random(len(rate))"},
    "the harness's seed, in the features": {"fit": "rate = rate + np.random.default_rng(ctx.seed).random()"},
    "the global generator, when scoring": {"score": "x['score'] = x['score'] + np.random.random(len(rows))"},
    "LightGBM's default seed": {
        "train": SAMPLING_TREES,
        "infer": "def infer(model, x, ctx):\n    return x['score'] + model\n",
    },
}


@pytest.mark.parametrize("name", RANDOM_IN_SILENCE)
def test_whatever_is_random_differs_between_seeds(shop, name):
    first, second = run(candidate(**RANDOM_IN_SILENCE[name]), shop).predictions["valid"].seeds
    assert not np.array_equal(first, second)


@pytest.mark.parametrize("is_warm", [True, False])
def test_a_broken_installation_is_the_machines_fault_and_not_the_candidates(shop, monkeypatch, is_warm):
    monkeypatch.setattr(job, "LIBRARIES", ("a_library_that_is_gone",))
    if not is_warm:
        monkeypatch.delenv(forkserver.VARIABLE)
    with pytest.raises(AssayError, match=r"(?s)installation needs mending.*No module named 'a_library_that"):
        run(candidate(top="# This needs a_library_that_is_gone."), shop)


def test_packages_that_were_installed_for_the_user_alone_reach_the_blocks(
    shop, monkeypatch, tmp_path_factory
):
    monkeypatch.delenv(forkserver.VARIABLE)
    packages = tmp_path_factory.mktemp("local") / "site-packages"
    packages.mkdir()
    (packages / "mine.py").write_text("VALUE = 7")
    assert "PYTHONPATH" not in watchdog.bare_environment()
    monkeypatch.syspath_prepend(packages)
    train = "def train(model, loss, features, history, ctx):\n    import mine\n    ctx.log(mine.VALUE)\n"
    assert run(candidate(train=train), shop).curve == [7]


@pytest.mark.sandbox
@pytest.mark.parametrize("gpu", [False, True])
def test_only_on_a_gpu_may_a_worker_name_its_threads_as_cuda_does(tmp_path, gpu):
    script = f"""
import os, pathlib
from frozen.runner import jail
jail.confine([], pathlib.Path({str(tmp_path)!r}), {gpu})
open(f"/proc/self/task/{{os.getpid()}}/comm", "w").write("cuda")
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=CODE, capture_output=True, text=True)
    assert ("PermissionError" in done.stderr, done.returncode) == (not gpu, int(not gpu)), done.stderr
