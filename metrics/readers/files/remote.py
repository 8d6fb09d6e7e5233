"""Tables at a URL, such as s3://bucket/labels.parquet. fsspec copies them to a temporary folder."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from bevlens.metrics.readers.files.archives import scratch_folder
from bevlens.metrics.readers.files.shards import SUFFIXES
from bevlens.metrics.runtime import limits, progress
from bevlens.metrics.runtime.errors import InputError

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+]+):/(/?)(.+)", re.DOTALL)
_SECRETS = re.compile(r"(?<=://)[^/]*:[^/]*@|\?.*")
_CHUNK_BYTES = 2**23


@dataclass(frozen=True)
class Url:
    text: str

    @classmethod
    def of(cls, name: str | Path) -> Self | None:
        """None for a local path. A URL that has been made a `Path` has lost one of its two slashes."""
        url = _URL.fullmatch(name.as_posix() if isinstance(name, Path) else name)
        return url and cls(f"{url[1]}://{'/' if url[1] == 'file' and not url[2] else ''}{url[3]}")

    def __str__(self) -> str:
        return self.text

    @property
    def shown(self) -> str:
        """Without a password or a signature."""
        return _SECRETS.sub("", self.text)

    @property
    def path(self) -> Path:
        """For its name, and those of its folders."""
        return Path(self.shown.partition("://")[2])


def fetched(url: Url) -> Path:
    """A local copy of a file, or of a folder of Parquet shards."""
    if "::" in re.sub(r"\[[^/]*\]", "", url.shown):
        raise InputError("chained URLs are not read. Give the URL of the table itself.", url.shown)
    copy = scratch_folder() / (url.path.name.strip(".") or "table")
    progress.report(f"Fetching {url.shown}")
    try:
        _copy(url, copy)
    except InputError:
        raise
    except ImportError as error:
        advice = "For s3:// and https://, run pip install 'bevlens[remote]'."
        raise InputError(f"needs a package that is not installed ({error}). {advice}", url.shown) from None
    except FileNotFoundError:
        raise InputError("found no table there, or cannot reach it.", url.shown) from None
    except Exception as error:  # each file system raises errors of its own
        reason = re.sub(r"\?\S*", "", str(error).replace(url.text, url.shown)) or type(error).__name__
        raise InputError(f"cannot be fetched: {reason}.", url.shown) from None
    return copy


def _copy(url: Url, copy: Path) -> None:
    import fsspec

    system, root = fsspec.url_to_fs(url.text, skip_instance_cache=True)
    about = system.info(root)
    files = {root: copy}
    sizes = [about["size"]]
    if about["type"] == "directory":
        found = {name: each for name, each in system.find(root, detail=True).items() if name.endswith(SUFFIXES)}
        parts = {name: PurePosixPath(name).relative_to(root).parts for name in found}
        files = {name: copy.joinpath(*each) for name, each in parts.items() if ".." not in each and "\\" not in name}
        sizes = [each["size"] for each in found.values()]
        if not files:
            raise InputError("holds no Parquet files. Only tables are read from a URL.", url.shown)
    limits.FILE_BYTES.check(sum(size or 0 for size in sizes), url.shown)
    for name, path in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        # Without blocks, a web server need not answer for ranges of bytes.
        options = {"block_size": 0} if url.text.startswith("http") else {}
        with system.open(name, "rb", **options) as remote, path.open("wb") as local:
            while chunk := remote.read(_CHUNK_BYTES):
                local.write(chunk)
                limits.FILE_BYTES.check(local.tell(), url.shown)
