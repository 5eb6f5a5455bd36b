#!/usr/bin/env bash
# Install this workspace's requirements, pull its data, and recompute every run, or the one that is named.
set -euo pipefail
cd "$(dirname "$0")/.."

[ -d .venv ] || "${PYTHON:-python3}" -m venv .venv
export PATH="$PWD/.venv/bin:$PATH"
install() { python -m pip install --quiet --disable-pip-version-check "$@"; }

# On Linux, PyPI's torch brings about 3 GB of CUDA libraries. pip's own sources are asked first.
if [ "$(uname -s)" = Linux ] && ! python -m pip show --quiet torch 2>/dev/null; then
  torch="$(grep '^torch==' requirements.txt)+cpu"
  install --no-deps "$torch" 2>/dev/null || install --no-deps "$torch" --index-url https://download.pytorch.org/whl/cpu
fi
install --requirement requirements.txt

# Only what runs point to: the pipeline's own outputs are recomputed.
find runs -name files.dvc -exec python -m dvc pull {} +
python -m agent verify "$@"
