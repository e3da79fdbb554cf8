"""Fetch the public LHC Olympics files into a cache.

The files are gigabytes long, so a broken transfer must go on from where it stopped, in this run or the next. pooch
starts such a transfer again from its first byte, and urllib3 repeats a streamed request only until its body begins. So
the resuming is done here, with requests for the transfer and urllib3's `Retry` for the pauses and the attempts.
"""

import hashlib
import os
import time
from pathlib import Path
from typing import NamedTuple

import platformdirs

from hepad.core.errors import HepadError, suggestion
from hepad.core.progress import Progress
from hepad.io.inputs import USER_AGENT
from hepad.io.outputs import reserved
from hepad.io.retries import Attempts, is_temporary

HOST = "https://zenodo.org"


_BLOCK = 1 << 16


class PublicFile(NamedTuple):
    record: int
    name: str
    md5: str


_RND, _EXTRA, _BOXES = 6466204, 8370758, 4536624
FILES = {
    "rnd": PublicFile(_RND, "events_anomalydetection_v2.h5", "629789d55813be3860781b084ae7f1de"),
    "rnd-features": PublicFile(_RND, "events_anomalydetection_v2.features.h5", "271cf5e71fc756b2a8d2b32730689bdb"),
    "qqq": PublicFile(_RND, "events_anomalydetection_Z_XY_qqq.h5", "54e123a86143b668f9cb76905152a124"),
    "qqq-features": PublicFile(
        _RND, "events_anomalydetection_Z_XY_qqq.features.h5", "1e729f7dff225451182c28afaa4bb411"
    ),
    "extra-qcd": PublicFile(
        _EXTRA, "events_anomalydetection_qcd_extra_inneronly_4vecs_and_features.h5", "eecb8e30ef4efaa91e9530600370b54c"
    ),
    "blackbox1": PublicFile(_BOXES, "events_LHCO2020_BlackBox1.h5", "847be306afd923a4ba30543070113627"),
    "blackbox1-labels": PublicFile(_BOXES, "events_LHCO2020_BlackBox1.masterkey", "c5d9b1e75ce26fd820c1c99dfc874e92"),
    "blackbox2": PublicFile(_BOXES, "events_LHCO2020_BlackBox2.h5", "2e5dce598238789938cb31e9cd3e7a46"),
    "blackbox3": PublicFile(_BOXES, "events_LHCO2020_BlackBox3.h5", "ffc53e0c0b42e0f2c752ce48db74ce27"),
    "blackbox3-labels": PublicFile(_BOXES, "events_LHCO2020_BlackBox3.masterkey", "51e275f122eb48b10ccc2c858dda358e"),
    "background-mc": PublicFile(_BOXES, "events_LHCO2020_backgroundMC_Pythia.h5", "f9ebde2e7739465902234ae73ec045e8"),
}


def public_file(name: str) -> PublicFile:
    """Return the public file with this short name or file name, in any letter case."""
    for short, file in FILES.items():
        if name.lower() in (short, file.name.lower()):
            return file
    raise HepadError(f"there is no file '{name}' to download; {suggestion(name, FILES)}")


def cache_folder() -> Path:
    """Return the folder for downloads: $HEPAD_CACHE, or else the user's cache folder."""
    return Path(os.environ.get("HEPAD_CACHE") or platformdirs.user_cache_path("hepad"))


def fetch(
    file: PublicFile,
    folder: Path,
    *,
    host: str = HOST,
    force: bool = False,
    progress: Progress = lambda done, total: None,
    timeout: float = 30.0,
    first_wait: float = 1.0,
) -> Path:
    """Return the file's path in `folder`, after downloading it unless it is there with the right checksum.

    Parameters
    ----------
    file
        The file to fetch, as `public_file` gives it.
    folder
        Where to keep it.
    host
        The address of Zenodo, or of a mirror.
    force
        Whether to replace a file of that name that has another checksum.
    progress
        Called with the bytes that have arrived, and with the file's size if the server tells it.
    timeout
        The seconds of silence after which a transfer counts as broken.
    first_wait
        The scale of the pauses between attempts, in seconds. Each is twice the last, unless the server names one.
    """
    target, partial = folder / file.name, folder / f".{file.name}.part"
    url = f"{host.rstrip('/')}/records/{file.record}/files/{file.name}?download=1"
    if _is_there(target, file.md5, force=force):  # this takes no lock, so a read-only cache serves too
        return target
    with reserved(target):
        for _ in range(2):  # the second time from the start, in case the bytes of an earlier run were wrong
            _download(url, partial, progress, timeout, first_wait)
            if _md5(partial) == file.md5:
                return partial.replace(target)
            partial.unlink()
    raise HepadError(f"{url}: what it sends does not have the published checksum; try again later")


def _is_there(target: Path, md5: str, *, force: bool) -> bool:
    """Tell whether the target is the published file. Another file of that name is refused, except with `force`."""
    try:
        if not target.exists():
            return False
        matches = _md5(target) == md5
    except OSError as error:
        raise HepadError(f"{target}: it cannot be read ({error.strerror}); choose another `output=`") from error
    if not matches and not force:
        raise HepadError(
            f"{target}: it exists, but its checksum is not the published one; replace it with `force=True`"
        )
    return matches


def _download(url: str, partial: Path, progress: Progress, timeout: float, first_wait: float) -> None:
    """Complete the partial file. The count of failures starts afresh whenever an attempt has brought more of it."""
    import requests  # late, because the command line reads FILES at every start

    attempts = Attempts(url, first_wait)
    furthest = 0
    while True:
        try:
            return _append(url, partial, progress, timeout)
        except requests.RequestException as error:
            response = error.response
            status = None if response is None else response.status_code
            cause = f"HTTP {status}" if status else type(error).__name__
            if isinstance(error, ValueError) or (status and not is_temporary(status)):
                raise HepadError(f"{url}: the request was refused ({cause}); check the address") from None
        if _size(partial) > furthest:
            attempts, furthest = Attempts(url, first_wait), _size(partial)
        retry_after = "" if response is None else response.headers.get("Retry-After", "")
        time.sleep(attempts.pause_after(cause, retry_after))


def _append(url: str, partial: Path, progress: Progress, timeout: float) -> None:
    """Ask once for the bytes that the partial file lacks. A server that ignores the range sends the whole file."""
    import requests

    have = _size(partial)
    headers = {"User-Agent": USER_AGENT, "Accept-Encoding": "identity"}
    if have:
        headers["Range"] = f"bytes={have}-"
    with requests.get(url, headers=headers, stream=True, timeout=timeout) as response:
        if response.status_code == requests.codes.range_not_satisfiable and have:
            return
        response.raise_for_status()
        done = have if response.headers.get("Content-Range", "").startswith(f"bytes {have}-") else 0
        length = response.headers.get("Content-Length", "")
        total = done + int(length) if length.isdecimal() else None
        with partial.open("ab" if done else "wb") as file:
            for block in response.iter_content(_BLOCK):
                done += file.write(block)
                progress(done, total)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
