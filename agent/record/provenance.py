"""What a run was made under."""

import platform
from importlib.metadata import version
from pathlib import Path

from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

from frozen.files import sha256_file, sha256_json

PACKAGES = ("numpy", "scipy", "pandas", "pyarrow", "duckdb", "torch", "lightgbm", "dvc")
PROCESSOR_FACTS = ("model", "vendor_id", "cache size", "CPU part")


def machine() -> dict[str, str]:
    """Return everything outside the repository that can change the last bits of a score."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    facts = sorted({line for line in lines if line.startswith(PROCESSOR_FACTS)})
    return {
        "platform": f"{platform.system()} {platform.machine()} {' '.join(platform.libc_ver())}",
        "processor": sha256_json([facts, __cpu_features__])[:12],
        "python": platform.python_version(),
        **{package: version(package) for package in PACKAGES},
    }


def working_tree(home: Path) -> str:
    """Return a hash of the files that a person might edit during a run."""
    files = [home / "params.yaml", *sorted(home.glob("blocks/*.py"))]
    return sha256_json([sha256_file(file) for file in files if file.exists()])[:16]
