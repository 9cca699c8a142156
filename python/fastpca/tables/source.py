"""A local file or standard input, as a stream of bytes that can be read more than once."""

import gzip
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, cast

STANDARD_INPUT = "-"


@contextmanager
def open_source(path: str) -> Iterator[BinaryIO]:
    """Yield the content of `path`, unpacked if it is gzipped."""
    if "://" in path and not Path(path).exists():
        raise ValueError("only local files are read; download it first")
    with ExitStack() as stack:
        piped = path == STANDARD_INPUT
        stream = (
            sys.stdin.buffer if piped else stack.enter_context(Path(path).expanduser().open("rb"))
        )
        if piped or not stream.seekable():
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, copy)
            stream = copy
        if first_bytes(stream, 2) == b"\x1f\x8b":
            stream = cast(BinaryIO, stack.enter_context(gzip.GzipFile(fileobj=stream, mode="rb")))
        try:
            yield stream
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"it is damaged or cut short ({error})") from error


def first_bytes(stream: BinaryIO, count: int) -> bytes:
    stream.seek(0)
    start = stream.read(count)
    stream.seek(0)
    return start
