"""Ledger lines of earlier formats, brought to today's as they are read. The file itself is never changed.

To change the format: raise FORMAT, add a step to STEPS, and add a run folder to tests/fixtures/.
"""

from collections.abc import Callable
from typing import Any

FORMAT = 2
Line = dict[str, Any]

FORMAT_1_STOPS = {
    "budget of experiments": "experiments",
    "experiments is spent": "experiments",
    "tokens is spent": "tokens",
    "hours is spent": "hours",
    "in a row were refused": "rejections",
    "gained no more than": "plateau",
}


def migrate(line: Line, written_in: int) -> Line:
    """The line as today's format would have it."""
    for version in range(written_in, FORMAT):
        line = STEPS[version](line)
    return line


def _from_format_1(line: Line) -> Line:
    """Format 1 left to sentences and names what format 2 has fields for."""
    if line["kind"] == "start":
        manifest = line["manifest"]
        return line | {"version": "0.1.0", "manifest": manifest | {"caveat": _format_1_caveat(manifest)}}

    if line["kind"] == "stop":
        causes = (cause for words, cause in FORMAT_1_STOPS.items() if words in line["reason"])
        return line | {"cause": next(causes, "ideas")}

    if "result" in line:
        quarantined = line["result"]["reason"].startswith("quarantined for audit")
        return line | {"result": line["result"] | {"quarantined": quarantined}}
    return line


def _format_1_caveat(manifest: Line) -> str:
    if manifest["simulated"]:
        return "simulated data"
    official = manifest["published_valid"] is not None or manifest["name"] == "kuairand-27k"
    unofficial = manifest["name"].startswith("kuairand") and not official
    return manifest["note"] or ("not the official KuaiRand split" if unofficial else "")


STEPS: dict[int, Callable[[Line], Line]] = {1: _from_format_1}


def without_retired(params: Line) -> Line:
    """Return stored params without `judge.tried`, which only the judge of Assay 0.1.0 used."""
    if "tried" not in params.get("judge", {}):
        return params
    return params | {"judge": {key: value for key, value in params["judge"].items() if key != "tried"}}
