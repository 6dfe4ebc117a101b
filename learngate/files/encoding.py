"""Turning bytes into text without a silent guess."""

import codecs
import re
from pathlib import Path

from learngate.files.source import problem

# UTF-32 comes first, since its little-endian mark starts with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_CONTAINERS = {
    b"PK\x03\x04": "a zip archive or a workbook, not text. Unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Office document, not text. Save it as CSV or plain text",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"%PDF-": "a PDF, not text. Save it as plain text",
}
_CONTROL = re.compile("[\x00-\x06\x0e-\x19]")
# What other code pages look like when read as Windows-1252: runs of accents, or symbols inside words.
_NOT_WESTERN = re.compile(r"[^\x00-\x7f\xa0«»“”„‘’…]{3}|[ƒˆ˜‡\ufffd]|[A-Za-z][‚„†‰‹›¤¥¦¨¬¯±³¸¹¼½¾¿¡£][a-z]|[a-z][ŽŠŸŒ]")


def marked(head: bytes) -> tuple[str, int]:
    """The encoding that a byte-order mark declares, or else UTF-8, and the length of the mark."""
    return next(((name, len(mark)) for mark, name in _MARKS.items() if head.startswith(mark)), ("utf-8", 0))


def decode(data: bytes, path: Path) -> str:
    for magic, what in _CONTAINERS.items():
        if data.startswith(magic):
            raise problem(path, None, f"this is {what}.")
    encoding, skip = marked(data)
    if not skip and b"\0" in data:
        encoding = _wide(data, path)
    data = data[skip:]
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if not skip and encoding == "utf-8" and (western := _western(data)):
            return western
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        cause = f"this is not {encoding.upper()} text, and no other encoding is a safe guess"
        raise problem(path, line, f"{cause}. Save the file as UTF-8.") from None
    if "\0" in text:
        raise problem(path, text.count("\n", 0, text.index("\0")) + 1, "it holds a NUL, so it is not text. Remove it.")
    return text


def _wide(data: bytes, path: Path) -> str:
    """UTF-16 or UTF-32 with no mark: the one reading under which the text is mostly ASCII."""
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        sample = data[:4096].decode(encoding, "replace")
        if not _CONTROL.search(sample) and 2 * sum(map(str.isascii, sample)) > len(sample):
            return encoding
    line = data.count(b"\n", 0, data.index(b"\0")) + 1
    raise problem(path, line, "it holds a NUL byte, so it is binary, not text. Save it as UTF-8 text.")


def _western(data: bytes) -> str | None:
    # Any valid multi-byte sequence means damaged UTF-8, which Windows-1252 would garble.
    if not data.decode("utf-8", "ignore").isascii():
        return None
    text = data.decode("cp1252", "replace")
    return None if _CONTROL.search(text) or _NOT_WESTERN.search(text) else text
