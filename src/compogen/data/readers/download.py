"""Downloading a large file, so that an interruption loses nothing."""

import re
from pathlib import Path

import requests

from compogen import progress
from compogen.data.cache import needing_room
from compogen.errors import InputError
from compogen.formats.atomic import read_json, write_json

BLOCK_BYTES = 2**16
TIMEOUT_SECONDS = 30
MAX_ATTEMPTS = 20


class _Interrupted(Exception):
    """The connection failed. Not an OSError, which would be taken for the disk's fault."""


def download(url: str, target: Path) -> None:
    """`target` appears only once every byte has come. A later call goes on from where this one stopped."""
    partial = target.with_name(f"{target.name}.partial")
    for attempt in range(1, MAX_ATTEMPTS + 1):
        before = _size(partial)
        try:
            _continue(url, partial)
            break
        except _Interrupted as error:
            if _size(partial) <= before or attempt == MAX_ATTEMPTS:
                kept = f", and keeps the {_size(partial) / 1e6:,.1f} MB that came" if _size(partial) else ""
                raise InputError(
                    f"cannot download {url}: {error}. The same command tries again{kept}; "
                    "--from takes a copy of the file, or another address"
                ) from error
    partial.replace(target)
    _record_of(partial).unlink()


def _continue(url: str, partial: Path) -> None:
    record = read_json(_record_of(partial)) or {}
    have = _size(partial) if record.get("url") == url else 0
    headers = {"Accept-Encoding": "identity"}
    if have:
        # One byte again, so that a download that had just ended still asks for something.
        have -= 1
        headers["Range"] = f"bytes={have}-"
    with _get(url, headers) as response:
        start, total = _extent(response)
        version = response.headers.get("ETag") or response.headers.get("Last-Modified")
        source = {"url": url, "size": total, "version": version}
        if response.status_code == 416 or (response.status_code == 206 and (start, source) != (have, record)):
            if "Range" not in headers:
                raise _Interrupted("the server sent another part of the file than was asked for")
            partial.unlink()  # The file on the server is no longer the one that was begun.
            return _continue(url, partial)
        with (
            needing_room(partial.parent, (total or 0) - start, "download the file"),
            partial.open("ab") as file,
        ):
            file.truncate(start)
            write_json(_record_of(partial), source)
            done = start
            try:
                for block in response.iter_content(BLOCK_BYTES):
                    done += file.write(block)
                    progress.report(f"Downloading {partial.stem}", done, total)
            except requests.RequestException as error:
                raise _Interrupted("the connection broke") from error
    if total is not None and done < total:
        raise _Interrupted("the connection broke")
    return None


def _get(url: str, headers: dict[str, str]) -> requests.Response:
    try:
        response = requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS)
    except requests.exceptions.SSLError as error:
        raise _Interrupted("the server's certificate cannot be verified") from error
    except (requests.ConnectionError, requests.Timeout) as error:
        raise _Interrupted("there is no network, or the server does not answer") from error
    except requests.RequestException as error:
        raise _Interrupted(str(error)) from error
    if response.status_code not in (200, 206, 416):
        response.close()
        raise _Interrupted(f"the server answers {response.status_code} {response.reason}")
    return response


def _extent(response: requests.Response) -> tuple[int, int | None]:
    """Where in the file this answer starts, and the whole file's size."""
    if part := re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", "")):
        return int(part[1]), int(part[2])
    length = response.headers.get("Content-Length", "")
    return 0, int(length) if length.isdecimal() and "Content-Encoding" not in response.headers else None


def _record_of(partial: Path) -> Path:
    return partial.with_name(f"{partial.name}.json")


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0
