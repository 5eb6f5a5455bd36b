"""Kernel confinement of the calling process: Landlock for files, seccomp for everything else.

It needs no privilege and no system package, and cannot be undone. It binds only the calling thread
and its descendants, so call it while the process has one thread: straight after a fork.
"""

import ctypes
import errno
import os
import platform
import signal
import struct
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from frozen.errors import AssayError
from frozen.runner.syscalls import ALLOWED, CONDITIONAL

CONFINED, UNCONFINED = "landlock+seccomp", "none"

_ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_FILE, _READ_FILE, _READ_DIR, _REMOVE = 1 << 1, 1 << 2, 1 << 3, 3 << 4
_MAKE_FILE, _TRUNCATE = 1 << 8, 1 << 14
_PR_SET_PDEATHSIG, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 1, 22, 38
_SYSTEM = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", "/usr/share/zoneinfo"),
    *("/dev/urandom", "/proc/cpuinfo", "/proc/meminfo", "/sys/devices/system/cpu"),
)


def level() -> str:
    """The confinement that this machine offers."""
    return CONFINED if _landlock_version() >= 3 else UNCONFINED


def installation() -> list[Path]:
    """What every worker may read. Not `sys.prefix`, under which people keep their own files."""
    python = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib")]
    python += [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    paths = (Path(path) for path in (*python, f"{sys.base_prefix}/lib", *_SYSTEM))
    return [path.resolve() for path in paths if path.exists()]


def check_hidden(private: Path) -> None:
    for root in installation():
        if private.resolve().is_relative_to(root):
            raise AssayError(f"{private} lies inside {root}, which blocks can read: move it elsewhere")


def die_with_parent() -> None:
    if sys.platform == "linux":
        _call("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def confine(inputs: Iterable[Path], scratch: Path, gpu: bool) -> None:
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    grants = dict.fromkeys([*installation(), *inputs], _READ_FILE | _READ_DIR)
    grants[scratch] = _READ_FILE | _READ_DIR | _WRITE_FILE | _REMOVE | _MAKE_FILE | _TRUNCATE
    grants[Path(os.devnull)] = _READ_FILE | _WRITE_FILE
    if gpu:
        grants |= dict.fromkeys(Path("/dev").glob("nvidia*"), _READ_FILE | _WRITE_FILE)
        grants |= dict.fromkeys(map(Path, ("/proc/self", "/proc/driver", "/sys")), _READ_FILE | _READ_DIR)
    _restrict_files(grants)
    _call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))
    _restrict_calls(gpu)


def _landlock_version() -> int:
    """Version 3 (Linux 6.2) is the first that can stop a file from being truncated."""
    if sys.platform != "linux" or platform.machine() not in _ARCHITECTURES:
        return 0
    try:
        return _call("syscall", _CREATE_RULESET, 0, 0, 1)
    except OSError:
        return 0


def _restrict_files(grants: dict[Path, int]) -> None:
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("Q", (_TRUNCATE << 1) - 1), 8, 0)
    for path, access in grants.items():
        handle = os.open(path, os.O_PATH)
        access &= -1 if path.is_dir() else _READ_FILE | _WRITE_FILE
        _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", access, handle), 0)
        os.close(handle)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _restrict_calls(gpu: bool) -> None:
    column, architecture = _ARCHITECTURES[platform.machine()]
    load, equals, has_bits, finish = 0x20, 0x15, 0x45, 0x06
    allow, kill = (finish, 0, 0, 0x7FFF0000), (finish, 0, 0, 0x80000000)
    deny, missing = ((finish, 0, 0, 0x50000 | code) for code in (errno.EPERM, errno.ENOSYS))

    def argument(index: int, test: int, *values: int) -> list[tuple[int, ...]]:
        tests = [step for value in values for step in ((test, 0, 1, value), allow)]
        return [(load, 0, 0, 16 + 8 * index), *tests, deny]

    rules: dict[str, list[tuple[int, ...]]] = {name: [allow] for name in ALLOWED}
    rules["clone"] = argument(0, has_bits, 0x10000)  # CLONE_THREAD: threads, but no processes
    rules["clone3"] = [missing]  # a filter cannot read its flags; libc then falls back to clone
    rules["prlimit64"] = argument(0, equals, 0)
    rules["tgkill"] = argument(0, equals, os.getpid())
    rules["fcntl"] = argument(1, equals, 0, 1, 2, 3, 4, 1030)  # not F_SETOWN, which can signal others
    rules["ioctl"] = [allow] if gpu else argument(1, equals, 0x5401, 0x5450, 0x5451)  # isatty, cloexec

    program: list[tuple[int, ...]] = [(load, 0, 0, 4), (equals, 1, 0, architecture), kill, (load, 0, 0, 0)]
    for name, rule in rules.items():
        if (number := (ALLOWED | CONDITIONAL)[name][column]) is not None:
            program += [(equals, 0, len(rule), number), *rule]
    program.append(deny)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    _call("prctl", _PR_SET_SECCOMP, 2, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0)


def _call(function: str, *arguments: int | bytes) -> int:
    words = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result = int(getattr(ctypes.CDLL(None, use_errno=True), function)(*words))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}({arguments[0]!r}) failed")
    return result
