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
import zoneinfo
from collections.abc import Iterable
from pathlib import Path

from frozen.errors import AssayError
from frozen.runner.syscalls import ALLOWED, CONDITIONAL

CONFINED = "landlock+seccomp"
UNCONFINED = "none"

# For each, its column in syscalls.py and the number by which seccomp knows it.
_ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}

# Landlock's system calls, and its rights.
_CREATE_RULESET = 444
_ADD_RULE = 445
_RESTRICT_SELF = 446
_WRITE_FILE = 1 << 1
_READ_FILE = 1 << 2
_READ_DIR = 1 << 3
_REMOVE = 3 << 4
_MAKE_FILE = 1 << 8
_TRUNCATE = 1 << 14
_RIGHTS = {1: (1 << 13) - 1, 2: (1 << 14) - 1, 3: (1 << 15) - 1}
"""All that each version can withhold. Version 1 forbids moves and links between folders outright."""

_PR_SET_PDEATHSIG = 1
_PR_SET_SECCOMP = 22
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION_3 = 0x20080522
_CLONE_THREAD = 0x10000

_Instruction = tuple[int, int, int, int]
"""One step of a seccomp filter: the operation, how far to jump if true and if false, and the operand."""
_LOAD = 0x20
_EQUALS = 0x15
_HAS_BITS = 0x45
_AND = 0x54
_RETURN = 0x06
_LOAD_CALL = (_LOAD, 0, 0, 0)
_LOAD_ARCHITECTURE = (_LOAD, 0, 0, 4)
_ALLOW = (_RETURN, 0, 0, 0x7FFF0000)
_KILL = (_RETURN, 0, 0, 0x80000000)
_DENY = (_RETURN, 0, 0, 0x50000 | errno.EPERM)
_NO_SUCH_CALL = (_RETURN, 0, 0, 0x50000 | errno.ENOSYS)

_SYSTEM = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", "/usr/share/zoneinfo"),
    *("/dev/urandom", "/proc/cpuinfo", "/proc/meminfo", "/sys/devices/system/cpu"),
)


def level() -> str:
    """Return the confinement that this machine offers."""
    return CONFINED if landlock_version() else UNCONFINED


def installation() -> list[Path]:
    """Return what every worker may read. It omits `sys.prefix`, where people keep their own files."""
    python = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib")]
    python += package_folders()
    paths = (Path(path) for path in (*python, f"{sys.base_prefix}/lib", *zoneinfo.TZPATH, *_SYSTEM))
    return [path.resolve() for path in paths if path.exists()]


def package_folders() -> list[str]:
    return [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]


def check_hidden(private: Path) -> None:
    """Raise an error if blocks could read this path."""
    for root in installation():
        if private.resolve().is_relative_to(root):
            raise AssayError(f"{private} lies inside {root}, which blocks can read: move it elsewhere")


def die_with_parent() -> None:
    if sys.platform == "linux":
        _call("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def confine(inputs: Iterable[Path], scratch: Path, gpu: bool, landlock: int | None = None) -> None:
    """From now on, read only the installation and `inputs`, and write only in `scratch`."""
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)

    grants = dict.fromkeys([*installation(), *inputs], _READ_FILE | _READ_DIR)
    grants[scratch] = _READ_FILE | _READ_DIR | _WRITE_FILE | _REMOVE | _MAKE_FILE | _TRUNCATE
    grants[Path(os.devnull)] = _READ_FILE | _WRITE_FILE
    if gpu:
        grants |= dict.fromkeys(Path("/dev").glob("nvidia*"), _READ_FILE | _WRITE_FILE)
        grants |= dict.fromkeys(map(Path, ("/proc/self", "/proc/driver", "/sys")), _READ_FILE | _READ_DIR)
        # cuInit names its threads.
        grants[Path("/proc/self/task")] = _READ_FILE | _READ_DIR | _WRITE_FILE | _TRUNCATE
    _restrict_files(grants, _RIGHTS[landlock or landlock_version()])

    no_capabilities = bytes(24)
    _call("capset", struct.pack("Ii", _CAPABILITY_VERSION_3, 0), no_capabilities)
    _restrict_calls(gpu)


def landlock_version() -> int:
    """Return the latest version that this kernel and Assay know, or 0. Version 1 came with Linux 5.13."""
    if sys.platform != "linux" or platform.machine() not in _ARCHITECTURES:
        return 0
    try:
        return min(_call("syscall", _CREATE_RULESET, 0, 0, 1), max(_RIGHTS))
    except OSError:
        return 0


def _restrict_files(grants: dict[Path, int], rights: int) -> None:
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("Q", rights), 8, 0)
    for path, access in grants.items():
        handle = os.open(path, os.O_PATH)
        if not path.is_dir():
            access &= _READ_FILE | _WRITE_FILE  # Landlock rejects a folder's rights on a file
        _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", access & rights, handle), 0)
        os.close(handle)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _restrict_calls(gpu: bool) -> None:
    column, architecture = _ARCHITECTURES[platform.machine()]
    numbers = ALLOWED | CONDITIONAL

    program = [_LOAD_ARCHITECTURE, (_EQUALS, 1, 0, architecture), _KILL, _LOAD_CALL]
    for name, rule in _rules(gpu).items():
        number = numbers[name][column]
        if number is not None:
            program += [(_EQUALS, 0, len(rule), number), *rule]
    program.append(_DENY)

    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    _call("prctl", _PR_SET_SECCOMP, 2, header, 0, 0)


def _rules(gpu: bool) -> dict[str, list[_Instruction]]:
    """Return, for each system call, the instructions that decide on it."""
    rules: dict[str, list[_Instruction]] = {name: [_ALLOW] for name in ALLOWED}
    rules["open"], rules["openat"] = _truncate_only_to_write(1), _truncate_only_to_write(2)
    rules["clone"] = _allow_if(0, _HAS_BITS, _CLONE_THREAD)  # threads, but no processes
    rules["clone3"] = [_NO_SUCH_CALL]  # a filter cannot read its flags; libc then falls back to clone
    rules["prlimit64"] = _allow_if(0, _EQUALS, 0)
    rules["tgkill"] = _allow_if(0, _EQUALS, os.getpid())
    rules["fcntl"] = _allow_if(1, _EQUALS, 0, 1, 2, 3, 4, 1030)  # not F_SETOWN, which can signal others
    rules["ioctl"] = [_ALLOW] if gpu else _allow_if(1, _EQUALS, 0x5401, 0x5450, 0x5451)  # isatty, cloexec
    return rules


def _truncate_only_to_write(flags: int) -> list[_Instruction]:
    """Before version 3, Landlock lets O_TRUNC empty a file that is opened for reading, or for nothing."""
    rule = [(_LOAD, 0, 0, 16 + 8 * flags), (_AND, 0, 0, os.O_TRUNC | os.O_ACCMODE)]
    for mode in (os.O_RDONLY, os.O_ACCMODE):
        rule += [(_EQUALS, 0, 1, os.O_TRUNC | mode), _DENY]
    return [*rule, _ALLOW]


def _allow_if(argument: int, test: int, *values: int) -> list[_Instruction]:
    """Return a rule that allows the call if this argument passes the test against any of the values."""
    rule = [(_LOAD, 0, 0, 16 + 8 * argument)]
    for value in values:
        rule += [(test, 0, 1, value), _ALLOW]
    return [*rule, _DENY]


def _call(function: str, *arguments: int | bytes) -> int:
    words = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    libc = ctypes.CDLL(None, use_errno=True)
    result = int(getattr(libc, function)(*words))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}({arguments[0]!r}) failed")
    return result
