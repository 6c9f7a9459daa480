"""Finds, decodes and writes files, on this machine or at an fsspec URL like `s3://bucket/key`."""

import glob
import hashlib
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING
from uuid import uuid4

from charset_normalizer import CharsetMatch, from_bytes

from xdl_monitor.errors import InputError, first_line, install_hint, without_passwords
from xdl_monitor.private import create_private_file, make_private_folder

if TYPE_CHECKING:
    from upath import UPath

    AnyPath = Path | UPath
else:  # UPath is slow to import, and only a URL needs it
    AnyPath = object

_BLOCK_BYTES = 1 << 20

_URL = re.compile(r"([a-zA-Z][\w+]+)://")
# The name of a file that is being written. Release 0.1 used the second form, beside snapshots.
_DRAFT = re.compile(r"\.[0-9a-f]{32}\.tmp|\.[0-9a-f-]{36}\.\d+\.draft")
_MAX_DRAFT_SECONDS = 1


def scheme(location: str) -> str | None:
    """Return a URL's scheme, such as `s3`, or None if the location is not a URL."""
    match = _URL.match(location)
    return match[1].lower() if match else None


def is_web(location: str) -> bool:
    return scheme(location) in ("http", "https")


def locate(location: str | os.PathLike[str] | AnyPath, folder: AnyPath | None = None) -> AnyPath:
    """Turn a location into a path. A relative one starts at `folder`, or the working directory."""
    text = str(location)
    if scheme(text):
        return _path_of_url(text)
    path = Path(text).expanduser()
    if folder is None or path.is_absolute():
        return path
    return folder / path if isinstance(folder, Path) else (folder / path.as_posix()).resolve()


def glob_paths(pattern: str, folder: AnyPath) -> list[AnyPath]:
    """Return the paths that match a glob. A relative one starts at `folder`."""
    location = locate(pattern, folder)
    if not isinstance(location, Path):
        matches = location.fs.glob(location.path)
        return [location.with_segments(f"{location.protocol}://{match}") for match in matches]
    root = folder if isinstance(folder, Path) else Path()
    relative = str(location if scheme(pattern) else Path(pattern).expanduser())
    return [root / match for match in glob.glob(relative, root_dir=root, recursive=True)]  # noqa: PTH207


def files_below(folder: AnyPath) -> Iterator[AnyPath]:
    """Yield a folder's files at any depth, following links but not loops of links."""
    if not isinstance(folder, Path):
        yield from (path for path in folder.rglob("*") if path.is_file())
        return

    def refuse(error: OSError) -> None:
        name = Path(error.filename).name
        if not name.startswith((".", "_")) and name != "lost+found":
            message = f"Cannot read a folder of the source: {error.strerror}."
            raise InputError(message, detail=f"It is {error.filename}.")

    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        above = {path.resolve() for path in (Path(parent), *Path(parent).parents)}
        folders[:] = sorted(name for name in folders if Path(parent, name).resolve() not in above)
        yield from (Path(parent, name) for name in names)


def distinct_files(paths: Iterable[AnyPath]) -> list[AnyPath]:
    """Return each file once, under its own name rather than a link's, such as `latest.csv`."""

    def count_links(path: Path) -> int:
        return sum(level.is_symlink() for level in (path, *path.parents))

    names_by_target: dict[object, list[AnyPath]] = {}
    for path in sorted(paths, key=lambda path: tuple(path.parts)):
        target = os.path.realpath(path) if isinstance(path, Path) else path
        names_by_target.setdefault(target, []).append(path)
    return [
        names[0] if len(names) == 1 else min((Path(str(path)) for path in names), key=count_links)
        for names in names_by_target.values()
    ]


def detect_encoding(content: bytes, also: Iterable[str] = ()) -> CharsetMatch | None:
    """Return the first encoding that decodes `content`: that of its byte-order mark, UTF-8, `also`.

    `str()` of the result is the decoded text.
    """
    # With no chunks to score, the library does not judge how much the text looks like prose. Tables
    # do not look like it, and by that score valid UTF-8 can lose to another encoding.
    candidates = ["utf_8", "utf_16", "utf_32", *also]
    return from_bytes(
        content, steps=1, chunk_size=0, cp_isolation=candidates, preemptive_behaviour=False
    ).best()


def read_blocks(path: AnyPath) -> Iterator[bytes]:
    """Yield a file's content in pieces, so that a large one is never held in memory."""
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            yield block


def copy_file(source: AnyPath, target: Path) -> None:
    """Copy a file, from anywhere, to this machine."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as file:
        file.writelines(read_blocks(source))


def hash_files(files: Iterable[AnyPath]) -> str:
    """Return the SHA-256 of these files, laid end to end."""
    hasher = hashlib.sha256()
    for file in files:
        for block in read_blocks(file):
            hasher.update(block)
    return hasher.hexdigest()


def write_atomically(path: AnyPath, content: str | bytes, *, is_private: bool = True) -> None:
    """Write a file atomically. Text is written as UTF-8."""
    data = content.encode() if isinstance(content, str) else content
    if not isinstance(path, Path):
        path.fs.pipe_file(path.path, data)
        return
    with open_atomically(path, is_private=is_private) as file:
        file.write(data)


@contextmanager
def open_atomically(path: AnyPath, *, is_private: bool = True) -> Iterator[IO[bytes]]:
    """Open a file for writing atomically.

    A reader never sees half of the file, even if this process or its machine is stopped.
    """
    if not isinstance(path, Path):
        # An object that is opened for writing is committed on closing, even after an error.
        with TemporaryDirectory(prefix="xdl-") as folder:
            with (draft := Path(folder, path.name)).open("wb") as file:
                yield file
            path.fs.put_file(str(draft), path.path)
        return
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    if is_private:
        make_private_folder(path.parent)
    draft = draft_beside(path)
    try:
        with create_private_file(draft) if is_private else draft.open("xb") as target:
            yield target
            target.flush()
            os.fsync(target.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def draft_beside(path: Path) -> Path:
    """Return a new, hidden name in the same folder, to write to before renaming it to `path`."""
    return path.with_name(f".{uuid4().hex}.tmp")


def remove_drafts(folders: Iterable[AnyPath]) -> None:
    """Delete the drafts that killed processes left, after giving live writers time to finish."""
    hidden = (path for folder in folders if isinstance(folder, Path) for path in folder.glob(".*"))
    if drafts := [path for path in hidden if _DRAFT.fullmatch(path.name)]:
        time.sleep(_MAX_DRAFT_SECONDS)
    for draft in drafts:
        draft.unlink(missing_ok=True)


def _path_of_url(url: str) -> AnyPath:
    from upath import UPath

    if scheme(url) == "file":
        return Path(UPath(url).path)
    if without_passwords(url) != url:
        raise InputError(
            f"{without_passwords(url)} holds a password. Give its credentials in the environment."
        )
    try:
        path = UPath(url)
        path.fs.invalidate_cache()  # or a long-lived process would not see new files
    except ImportError as error:
        install = install_hint("s3")
        remedy = install if scheme(url) == "s3" else first_line(error)
        raise InputError(f"Cannot open {url}. {remedy}") from None
    except ValueError:
        raise InputError(f"Cannot open {url}: fsspec does not know {scheme(url)}://.") from None
    return path
