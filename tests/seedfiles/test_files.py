import bz2
import gzip
import io
import itertools
import lzma
import random
import tarfile
import tracemalloc
from pathlib import Path

import pytest

from crawlstream.schemas.errors import InputError
from crawlstream.schemas.records import Seed
from crawlstream.schemas.textfiles import read_text
from crawlstream.seedfiles import read_seeds
from tests.seedfiles.reading import Pipe, read

TABLE = "url,name\nhttps://a.example/é,Café €\nb.example,Bo\n"
SEEDS = [Seed("https://a.example/é", meta={"name": "Café €"}), Seed("b.example", meta={"name": "Bo"})]
ZIPPED = gzip.compress(TABLE.encode())


def refuse(number, cause):
    pytest.fail(f"line {number}: {cause}")


def tar():
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("seeds.txt"))
    return file.getvalue()


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r\r\n"], ids=ascii)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_encodings_and_line_ends(encoding, end):
    data = TABLE.replace("\n", end).encode(encoding)
    assert read(data) == read(gzip.compress(data)) == (SEEDS, [])


def test_a_file_may_have_windows_1252_in_only_some_lines():
    header, first, second = TABLE.splitlines(keepends=True)
    assert read((header + first).encode() + first.encode("cp1252") + second.encode()) == ([SEEDS[0], *SEEDS], [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("text", ["pw{2{", "pw~{~", "+/v8abc", "Имя = 'abc'"])
def test_a_file_too_short_for_statistics_is_read_exactly(tmp_path, text, encoding):
    (path := tmp_path / "secret").write_bytes(text.encode(encoding))
    assert read_text(path) == text


@pytest.mark.parametrize(
    "data",
    [TABLE.encode() + b"\x1a", ZIPPED + b"\0" * 512, gzip.compress(b"url,na") + gzip.compress(TABLE[6:].encode())],
    ids=["Ctrl-Z", "padded gzip", "joined gzip"],
)
def test_the_name_of_a_file_does_not_matter(tmp_path, data):
    (path := tmp_path / "seeds.jsonl").write_bytes(data)
    assert list(read_seeds(path, refuse)) == SEEDS


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"PK\x03\x04\x14\0", "workbook"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "Excel"),
        (b"PAR1\x15\x04", "Parquet"),
        (b"{\\rtf1\\ansi a.example}", "RTF"),
        (bz2.compress(b"a.example"), "not with gzip"),
        (lzma.compress(b"a.example"), "not with gzip"),
        (tar(), "tar archive"),
        (random.Random(1).randbytes(5000), "not a text file"),
        (ZIPPED[:-9], "ends too soon"),
        (ZIPPED[:-8] + b"\1" * 8, "damaged"),
        (b'<?xml version="1.0"?>\n<urlset/>', "give its URL as a seed"),
        (b'["a.example", "b.example"]', "one seed a line"),
        (b'[\n  {"url": "a.example"}\n]', "one seed a line"),
        (b'{\n  "url": "a.example"\n}', "one seed a line"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_named_with_the_cause(tmp_path, data, cause):
    (path := tmp_path / "seeds.csv").write_bytes(data)
    with pytest.raises(InputError, match=f"^Cannot read {path}: .*{cause}"):
        list(read_seeds(path, refuse))


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("absent.txt", "Cannot read absent.txt: No such file or directory."),
        (".", "Cannot read .: Is a directory."),
        ("https://me:secret@a.example/s", "Cannot read https:/me:***@a.example/s: No such file or directory."),
    ],
)
def test_a_file_that_does_not_open(path, message):
    with pytest.raises(InputError) as error:
        list(read_seeds(Path(path), refuse))
    assert str(error.value) == message


def test_standard_input_is_named_and_left_open():
    stream = io.BytesIO(ZIPPED[:20])
    stream.name = "<stdin>"
    with pytest.raises(InputError, match="Cannot read standard input"):
        read(stream)
    assert not stream.closed


def test_an_error_of_the_caller_is_not_blamed_on_the_file():
    def report(number, cause):
        raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        list(read_seeds(io.BytesIO(b"bad"), report))


@pytest.mark.parametrize(
    "pieces",
    [
        itertools.repeat(b"https://a.example/" + b"x" * 1000 + b"\n", 20_000),
        itertools.chain([b'url,a\na.example,"\n'], itertools.repeat(b"a.example," + b"x" * 1000 + b"\n", 20_000)),
        itertools.repeat(b"x" * 2**16, 500),
        [gzip.compress((b"#" * 999 + b"\n") * 30_000 + b"a.example")],
    ],
    ids=["list", "table with an open quote", "one endless line", "gzip of comments"],
)
def test_memory_does_not_grow_with_the_file(pieces):
    tracemalloc.start()
    try:
        assert sum(1 for _ in read_seeds(Pipe(pieces), lambda *_: None))
        assert tracemalloc.get_traced_memory()[1] < 8 * 2**20
    finally:
        tracemalloc.stop()
