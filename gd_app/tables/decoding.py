"""Decode a file's bytes to text."""

from charset_normalizer import from_bytes

from gd_app.tables.errors import TableError

DEFAULT_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def decode_text(raw: bytes, name: str, encoding: str | None = None) -> str:
    """Return `raw` decoded with `encoding`, or by default as UTF-8, UTF-16 or Windows-1252.

    Raises TableError, with `name` in the message, if the bytes are invalid in that encoding.
    """
    try:
        if encoding:
            return raw.decode(encoding).removeprefix("\ufeff")
        # These arguments disable the scoring of text as prose, which takes UTF-8 with "−" for Windows-1252.
        return str(from_bytes(raw, steps=1, chunk_size=1, threshold=9, cp_isolation=DEFAULT_ENCODINGS)[0])
    except UnicodeError, IndexError:
        raise TableError(
            f"{name} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. "
            "Name its encoding (--encoding), or save it as UTF-8."
        ) from None
