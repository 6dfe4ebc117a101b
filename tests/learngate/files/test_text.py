import io
from pathlib import Path

import pytest

from learngate.events.errors import InvalidInput
from learngate.files import text
from learngate.files.text import read_json, read_lines, read_text

WIDE = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize("encoding", ["utf-8", *WIDE])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_unicode_text_keeps_its_line_ends_and_loses_its_mark(file, encoding, mark):
    assert read_text(file(f"{mark}café 日本\r\nnext\r".encode(encoding))) == "café 日本\r\nnext\r"


def test_western_windows_text_is_read(file):
    assert read_text(file("“Größe” isn’t ação, 5 €".encode("cp1252"))) == "“Größe” isn’t ação, 5 €"


@pytest.mark.parametrize(
    "data", ["привет".encode("cp1251"), "テスト".encode("shift_jis"), "é".encode() + b" \xe9", "Käse".encode("cp850")]
)
def test_other_code_pages_are_not_guessed(file, data):
    with pytest.raises(InvalidInput, match=r"line 2: .*Save the file as UTF-8"):
        read_text(file(b"first\n" + data))


@pytest.mark.parametrize(("data", "cause"), [(b"PK\x03\x04", "workbook"), (b"\x89PNG\r\n\x1a\n\0\0\0\r", "binary")])
def test_a_binary_file_is_named_as_such(file, data, cause):
    with pytest.raises(InvalidInput, match=cause):
        read_text(file(data))


@pytest.mark.parametrize(("name", "cause"), [("absent", "no such file"), ("", "directory")])
def test_a_path_that_is_no_file_is_explained(tmp_path, name, cause):
    with pytest.raises(InvalidInput, match=cause):
        read_text(tmp_path / name)


def test_an_oversized_file_is_refused(file):
    with pytest.raises(InvalidInput, match="limit of 3 bytes"):
        read_text(file("four"), limit=3)


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"a\r\n")))
    assert read_text(Path("-")) == "a\r\n"


@pytest.mark.parametrize("encoding", ["utf-8", *WIDE])
def test_lines_split_only_on_line_feeds_wherever_a_chunk_ends(file, monkeypatch, encoding):
    monkeypatch.setattr(text, "_CHUNK_BYTES", 1)
    path = file("\ufeffa\u2028b\rc\r\n\n😀\nlast".encode(encoding))
    assert list(read_lines(path)) == ["a\u2028b\rc", "", "😀", "last"]


def test_a_damaged_byte_spoils_only_its_line(file):
    assert list(read_lines(file(b"a\xff\nb\n"))) == ["a\ufffd", "b"]


def test_a_line_is_bounded(file, monkeypatch):
    monkeypatch.setattr(text, "LINE_CHARACTERS", 4)
    with pytest.raises(InvalidInput, match="line 2"):
        list(read_lines(file("four\nseven\n")))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ('{\n"a": NaN}', "line 2.*no NaN"),
        ('{"a": 1,\n"a": 2}', "line 2.*repeated"),
        ('{"a": 1e999}', "too large"),
        ('{"a": [1', "ends too soon"),
        ("[" * 5000, "too deeply"),
        ("", "empty"),
    ],
    ids=["nan", "repeated", "overflow", "cut", "deep", "empty"],
)
def test_json_must_have_one_meaning(file, data, message):
    with pytest.raises(InvalidInput, match=message):
        read_json(file(data))
