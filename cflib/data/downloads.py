"""Downloads that are whole and match their checksum, or are not kept."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

lazy import pooch
lazy from pooch.hashes import hash_matches

from cflib.runtime.files import cache_folder

_TIMEOUT = (4, 20)  # seconds to connect, and of silence: a dead network must not stall a build


class Archive(NamedTuple):
    """A published file and its checksum, as `algorithm:digits`."""

    url: str
    checksum: str

    @property
    def path(self) -> Path:
        """Where the download is kept."""
        return cache_folder() / "downloads" / self.url.rsplit("/", 1)[-1]

    def is_present(self) -> bool:
        """Whether an undamaged copy has been downloaded."""
        if not self.path.is_file():
            return False
        return bool(hash_matches(str(self.path), self.checksum))

    def fetch(self) -> Path:
        """Download the file unless it is present. A failure is a ConnectionError."""
        if self.is_present():
            return self.path
        if os.environ.get("CFLIB_OFFLINE", "0") not in ("", "0"):
            raise ConnectionError("CFLIB_OFFLINE forbids downloads")

        pooch.get_logger().setLevel("WARNING")
        print(f"Downloading {self.url}", file=sys.stderr)
        downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=_TIMEOUT)
        try:
            pooch.retrieve(
                self.url, self.checksum, self.path.name, self.path.parent, downloader=downloader
            )
        except OSError as error:
            raise ConnectionError(f"{self.url} failed with {type(error).__name__}") from error
        except ValueError as error:
            raise ConnectionError(f"{self.url} did not match its checksum") from error
        return self.path
