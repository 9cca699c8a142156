"""Delimited text: its encoding, its separator, and its rows with their line numbers."""

import codecs
import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice, repeat
from typing import BinaryIO

from fastpca.tables.limits import MAX_LINE_CHARACTERS, check_width
from fastpca.tables.options import SEPARATOR_NAMES, Options
from fastpca.tables.source import first_bytes

_BLOCK = 1 << 20
_ENCODING_SAMPLE = 1 << 16
_SEPARATOR_SAMPLE_LINES = 40
_SEPARATOR_SAMPLE_WIDTH = 400


@dataclass(frozen=True)
class Rows:
    """Consecutive rows as written. A row spans several lines where a quoted cell does."""

    texts: list[str]
    lines: Sequence[int]
    widths: list[int]


@dataclass(frozen=True)
class Text:
    """A stream of delimited text. A space as `sep` stands for any run of spaces and tabs."""

    stream: BinaryIO
    encoding: str
    sep: str
    quote: str = '"'

    def cells(self, row: str) -> list[str]:
        return next(self._split(iter([row])), [])

    def blocks(self, characters: int = _BLOCK) -> Iterator[Rows]:
        """Every row from the start of the stream, about `characters` at a time."""
        with _decoded(self.stream, self.encoding) as reader:
            while block := reader.block(characters):
                texts = block.removesuffix("\n").split("\n")
                first = reader.lines_read - len(texts) + 1
                if self._quotes_matter(block):
                    rows = self._quoted_rows(texts, first, reader)
                else:
                    rows = Rows(texts, range(first, first + len(texts)), self._widths(texts))
                check_width(max(rows.widths))
                yield rows

    def _widths(self, texts: list[str]) -> list[int]:
        if self.sep == " ":
            return [len(text.encode().split()) for text in texts]  # bytes split at ASCII space only
        return [count + 1 for count in map(str.count, texts, repeat(self.sep))]

    def _quotes_matter(self, block: str) -> bool:
        """Whether counting separators could give another width than parsing, which is slower."""
        if self.quote not in block:
            return False
        inside = "".join(block.split(self.quote)[1::2])
        return self.sep in inside or "\n" in inside or "\t" in inside

    def _split(self, lines: Iterator[str]) -> Iterator[list[str]]:
        if self.sep == " ":
            lines = (line.replace("\t", " ").strip(" ") for line in lines)
        return csv.reader(lines, delimiter=self.sep, quotechar=self.quote, skipinitialspace=True)

    def _quoted_rows(self, texts: list[str], first: int, reader: "_Reader") -> Rows:
        taken: list[str] = []

        def feed() -> Iterator[str]:
            # The last row may run on past the block.
            for line in chain(texts, iter(lambda: reader.block(0), "")):
                taken.append(line.removesuffix("\n"))
                yield taken[-1]

        joined, lines, widths = [], [], []
        line = first
        try:
            for cells in self._split(feed()):
                if len(taken) > 1 and min(self._widths(taken)) >= max(len(cells), 2):
                    raise csv.Error("each of the lines in quotes is a whole row")
                joined.append("\n".join(taken))
                lines.append(line)
                widths.append(len(cells))
                line += len(taken)
                taken.clear()
                if line >= first + len(texts):
                    break
        except csv.Error as error:
            raise ValueError(
                f"line {line} opens a quote that it does not close ({error})"
            ) from None
        return Rows(joined, lines, widths)


class _Reader:
    """Whole lines of decoded text, none of them past the limit."""

    def __init__(self, text: io.TextIOWrapper) -> None:
        self._text = text
        self.lines_read = 0

    def block(self, characters: int) -> str:
        pieces = [
            self._piece(min(characters - done, _BLOCK)) for done in range(0, characters + 1, _BLOCK)
        ]
        return "".join(pieces)

    def _piece(self, characters: int) -> str:
        piece = self._text.read(characters) + self._text.readline(MAX_LINE_CHARACTERS + 1)
        last = piece.rfind("\n", 0, -1) + 1
        self.lines_read += piece.count("\n", 0, last) + bool(piece)
        if len(piece) - last - piece.endswith("\n") > MAX_LINE_CHARACTERS:
            raise ValueError(
                f"line {self.lines_read} is longer than the limit of "
                f"{MAX_LINE_CHARACTERS:,} characters"
            )
        # Fixed-width exports pad text with NULs; joined files repeat the byte-order mark.
        return piece.replace("\0", " ").replace("\ufeff", "")


@contextmanager
def _decoded(stream: BinaryIO, encoding: str) -> Iterator[_Reader]:
    stream.seek(0)
    text = io.TextIOWrapper(stream, encoding)
    try:
        yield _Reader(text)
    except UnicodeError as error:
        raise ValueError(f"it is not {encoding} text; name its encoding with --encoding") from error
    finally:
        if not stream.closed:
            text.detach()  # or the wrapper would close the stream


def open_text(stream: BinaryIO, options: Options) -> Text:
    try:
        encoding = codecs.lookup(options.encoding or _encoding(stream)).name
        "".encode(encoding)  # some codecs, such as hex, are not text encodings
    except LookupError:
        raise ValueError(f"--encoding does not know {options.encoding!r}") from None
    if options.sep:
        return Text(stream, encoding, options.sep)
    with _decoded(stream, encoding) as reader:
        return Text(stream, encoding, *_dialect(reader))


def _encoding(stream: BinaryIO) -> str:
    import chardet

    sample = first_bytes(stream, _ENCODING_SAMPLE)
    if sample.count(0) < len(sample) // 8:  # UTF-16 cannot be cut into lines before it is known
        # A table is mostly digits, which drown the few bytes that tell encodings apart.
        sample = b""
        with _decoded(stream, "latin-1") as reader:
            while len(sample) < _ENCODING_SAMPLE and (block := reader.block(_BLOCK)):
                if not block.isascii():
                    telling = (line + "\n" for line in block.split("\n") if not line.isascii())
                    sample += "".join(telling).encode("latin-1")
    guess = chardet.detect(
        sample, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True
    )
    if guess["encoding"] is None:
        raise ValueError(
            "it is not text, xlsx, .npy or Parquet; if it is text, name its encoding with --encoding"
        )
    return guess["encoding"]


def _dialect(reader: _Reader) -> tuple[str, str]:
    import clevercsv

    lines = chain.from_iterable(
        block.split("\n") for block in iter(lambda: reader.block(_BLOCK), "")
    )
    starts = (line[:_SEPARATOR_SAMPLE_WIDTH].strip(" ") for line in islice(lines, 5000))
    rows = (line for line in starts if line.strip() and not line.startswith("# "))
    # The later lines, which are past any title; padding would pass for separators.
    sample = [
        re.sub(r" *([,;|\t ]) *", r"\1", re.sub(" +", " ", line))
        for line in list(islice(rows, 5 * _SEPARATOR_SAMPLE_LINES))[-_SEPARATOR_SAMPLE_LINES:]
    ]
    numeric = [line for line in sample if re.search(r"\d", line)] or sample
    common = [
        sep for sep in SEPARATOR_NAMES if 2 * sum(sep in line for line in numeric) >= len(numeric)
    ]
    dialect = (
        clevercsv.Detector().detect("\n".join(sample), delimiters=common)
        if sample and common
        else None
    )
    if dialect is None or not dialect.delimiter:
        if len(common) > 1 and sample:
            raise ValueError("its separator is unclear; name it with --sep")
        return (*common, ",")[0], '"'
    return dialect.delimiter, "'" if dialect.quotechar == "'" else '"'
