"""Download, check and unpack a preset's archive. Its host throttles, and refuses a default User-Agent."""

import time
from contextlib import suppress
from pathlib import Path

import pooch
import requests
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, wait_exponential
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from frozen.errors import AssayError
from frozen.version import VERSION

ATTEMPTS = 5
FIRST_DELAY_S = 2
LONGEST_DELAY_S = 120


def unpack(url: str, md5: str, archive: Path, folder: Path) -> list[Path]:
    """Unpack the archive into `folder`, and return its files. A missing archive is downloaded first."""
    if not archive.is_file():
        _download(url, md5, archive)
    elif pooch.file_hash(archive, "md5") != md5:
        # `pooch.retrieve` would download over it, and it may be the user's own file.
        raise AssayError(f"{archive} has the wrong checksum: its md5 should be {md5}.")

    untar = pooch.Untar(extract_dir=str(folder))
    return [Path(name) for name in untar(str(archive), action="download", pooch=None)]


def _download(url: str, md5: str, file: Path) -> None:
    """Save the URL as `file`, which appears whole and checked, or not at all."""
    headers = {"User-Agent": f"Assay/{VERSION} (dataset download)"}
    downloader = pooch.HTTPDownloader(progressbar=True, headers=headers, timeout=60)
    # pooch's own retries ignore Retry-After, and urllib3's do not cover a body that breaks off.
    retrying = Retrying(
        retry=retry_if_exception(_is_transient),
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


def _is_transient(error: BaseException) -> bool:
    response = _response(error)
    if response is None:
        return isinstance(error, requests.Timeout | requests.exceptions.ChunkedEncodingError)
    return response.status_code == 429 or response.status_code >= 500


def _delay(state: RetryCallState) -> float:
    """Return the seconds to wait: twice as long each time, or longer if the host asks."""
    delay = wait_exponential(FIRST_DELAY_S)(state)
    response = _response(state.outcome.exception() if state.outcome else None)
    if response is not None:
        with suppress(InvalidHeader, ValueError, OverflowError):
            delay = max(delay, Retry().parse_retry_after(response.headers.get("Retry-After", "")))
    return min(delay, LONGEST_DELAY_S)


def _response(error: BaseException | None) -> requests.Response | None:
    return error.response if isinstance(error, requests.HTTPError) else None
