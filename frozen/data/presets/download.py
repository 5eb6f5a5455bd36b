"""Fetching a preset's archive from a public host that throttles, and turns away nameless clients."""

import time
from pathlib import Path

import pooch
import requests
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from frozen.errors import AssayError
from frozen.version import VERSION

ATTEMPTS = 5
FIRST_DELAY_S = 2
LONGEST_DELAY_S = 120


def download(url: str, md5: str, file: Path) -> None:
    """The file appears whole and checked, or not at all."""
    headers = {"User-Agent": f"Assay/{VERSION} (dataset download)"}
    downloader = pooch.HTTPDownloader(progressbar=True, headers=headers, timeout=60)
    retrying = Retrying(
        retry=retry_if_exception(_may_pass),
        stop=stop_after_attempt(ATTEMPTS),
        wait=_delay,
        sleep=time.sleep,
        reraise=True,
    )
    try:
        retrying(pooch.retrieve, url, f"md5:{md5}", file.name, file.parent, downloader=downloader)
    except OSError as error:
        response = _response(error)
        cause = type(error).__name__ if response is None else f"HTTP {response.status_code} {response.reason}"
        raise AssayError(
            f"Cannot download {url} ({cause}). Fetch it another way and save it as {file}."
        ) from None
    except ValueError:
        raise AssayError(f"The download of {file.name} has the wrong checksum. Try again.") from None


def _may_pass(error: BaseException) -> bool:
    response = _response(error)
    if response is None:
        return isinstance(error, requests.Timeout | requests.exceptions.ChunkedEncodingError)
    return response.status_code == 429 or response.status_code >= 500


def _delay(state: RetryCallState) -> float:
    response = _response(state.outcome.exception() if state.outcome else None)
    asked = "" if response is None else response.headers.get("Retry-After", "")
    usual = wait_exponential(FIRST_DELAY_S)(state)
    return min(max(usual, int(asked) if asked.isdecimal() else 0), LONGEST_DELAY_S)


def _response(error: BaseException | None) -> requests.Response | None:
    return error.response if isinstance(error, requests.HTTPError) else None
