"""A file as text, as a stream of lines, or as one JSON value."""

import codecs
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from learngate.files.encoding import decode, marked
from learngate.files.source import opened, problem
from learngate.files.strict_json import parse_value

FILE_BYTES = 256 * 1024 * 1024
LINE_CHARACTERS = 64 * 1024 * 1024
_CHUNK_BYTES = 256 * 1024


def read_text(path: Path, limit: int = FILE_BYTES) -> str:
    """The whole file, of at most `limit` bytes, without its byte-order mark and with its line ends untouched."""
    return decode(read_bytes(path, limit), path)


def read_bytes(path: Path, limit: int = FILE_BYTES) -> bytes:
    data = bytearray()
    with opened(path) as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            data += chunk
            if len(data) > limit:
                raise problem(path, None, f"it is over the limit of {limit:,} bytes. Give a smaller file.", "limit")
    return bytes(data)


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a file of any size. A damaged byte becomes U+FFFD, so that an audit can name its line."""
    pieces: list[str] = []
    number, length = 1, 0
    for text in _decoded_chunks(path):
        for index, piece in enumerate(text.split("\n")):
            if index:
                line = "".join(pieces)
                yield line.removesuffix("\r")
                pieces, number, length = [], number + 1, 0
            pieces.append(piece)
            length += len(piece)
            if length > LINE_CHARACTERS:
                cause = f"the line is over the limit of {LINE_CHARACTERS:,} characters"
                raise problem(path, number, f"{cause}. Give a file with one record a line.", "limit")
    if length:
        yield "".join(pieces)


def read_json(path: Path) -> Any:
    """One JSON value, with no NaN and no repeated key."""
    return parse_value(read_text(path), path)


def _decoded_chunks(path: Path) -> Iterator[str]:
    with opened(path) as stream:
        head = stream.read(4)
        encoding, skip = marked(head)
        decoder = codecs.getincrementaldecoder(encoding)("replace")
        yield decoder.decode(head[skip:])
        while chunk := stream.read(_CHUNK_BYTES):
            yield decoder.decode(chunk)
        yield decoder.decode(b"", final=True)
