"""Reads PDF and DOCX files. Their libraries are loaded only when such a file is read."""

import importlib

from crawlstream.agents.parse.files.content import FileContent, UnreadableFileError

__all__ = ["FileContent", "file_kind", "load_libraries", "read_file"]

_PDF_TYPES = frozenset({"application/pdf", "application/x-pdf"})
_DOCX_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
_ZIP_SIGNATURE = b"PK\x03\x04"
_ZIP_END_SIGNATURE = b"PK\x05\x06"
# Word keeps both an encrypted DOCX and an old .doc in a compound file.
_COMPOUND_SIGNATURE = b"\xd0\xcf\x11\xe0"
_HEAD_BYTES = 1024  # a PDF's header may lie anywhere in these
_TAIL_BYTES = 1 << 16


def file_kind(content_type: str | None, body: bytes, url: str) -> str | None:
    """Returns "pdf", "docx" or None. The first bytes count for more than the type, which servers often get wrong."""
    if body.startswith(b"%PDF-"):
        return "pdf"
    if content_type in _PDF_TYPES and body and not body.startswith(_ZIP_SIGNATURE):
        head = body[:_HEAD_BYTES]
        is_markup = head.lstrip().startswith(b"<") and b"%PDF-" not in head
        return None if is_markup else "pdf"
    if body.startswith((_ZIP_SIGNATURE, _COMPOUND_SIGNATURE)):
        if content_type == _DOCX_TYPE or _path_of(url).endswith(".docx") or _lists_word_document(body):
            return "docx"
    elif content_type == "application/octet-stream" and b"%PDF-" in body[:_HEAD_BYTES]:
        return "pdf" if _path_of(url).endswith(".pdf") else None
    return None


def load_libraries(kind: str) -> None:
    """Imports what `read_file` needs for this kind, so that the import does not count against a file's CPU limit."""
    importlib.import_module(f"{__name__}.{kind}")


def read_file(kind: str, body: bytes, *, cut: bool, url: str = "") -> FileContent:
    """Reads a file of a kind that `file_kind` gave. What is wrong with the file is in `errors`.

    `cut` says that the body stops short. Relative links in the Markdown are resolved against `url`.
    """
    try:
        if kind == "pdf":
            from crawlstream.agents.parse.files.pdf import read_pdf

            content = read_pdf(body)
        else:
            from crawlstream.agents.parse.files.docx import read_docx

            content = read_docx(body, url)
    except UnreadableFileError as error:
        problem = "is cut short, and cannot be read without its end" if cut else str(error)
        return FileContent(errors=[f"the {kind.upper()} {problem}"])
    if cut:
        content.errors.insert(0, f"the {kind.upper()} is cut short, so some of it may be missing")
    elif kind == "pdf" and b"%%EOF" not in body[-_TAIL_BYTES:]:
        content.errors.insert(0, "the PDF is damaged or cut short, so some of it may be missing")
    content.apply_limits(kind)
    return content


def _path_of(url: str) -> str:
    return url.partition("?")[0].lower()


def _lists_word_document(body: bytes) -> bool:
    """Looks among the names in a zip's directory, or among the first entries of a zip that has lost its end."""
    end = body.rfind(_ZIP_END_SIGNATURE, -_TAIL_BYTES)
    if end < 0:
        names = body[:_TAIL_BYTES]
    else:
        directory_bytes = int.from_bytes(body[end + 12 : end + 16], "little")
        names = body[max(0, end - directory_bytes) : end]
    return b"word/document" in names and b"/word/document" not in names
