"""The bytes of a file or a stream, as blocks of whole lines."""

import codecs
import io
import re
import warnings
from collections.abc import Callable, Iterator

import chardet

# Only these are on offer, since a few names on a page of digits are too little to tell one code page from another.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_LONGEST_LINE = 1 << 24
# What no Western language writes: a run of accented letters, or a sign or a letter where it never stands.
_NOT_WESTERN = (
    r"[¡-ÿŒœŠšŽžŸƒˆ˜–-™]{3}|(?<![A-Za-z])[À-ÿ](?![°µ²³])[¡-ÿ](?![A-Za-z])|\ufffd|[ÃÂ][¡-¿]"
    r"|[a-zà-ÿ][¹¼¾¿]|(?<![mM])(?<!ft)(?<!in)³[a-zà-ÿ]|[£¥¯Ÿ][a-zà-ÿ]{2}|[œŒ](?!u|il|U)|[ìù][a-z]"
)
# By the detected encoding. The doubtful letters stand for others in the code pages of Central Europe and Turkey.
_WRONG_LETTERS = {"Windows-1252": _NOT_WESTERN, "ascii": "\ufffd"}
_DOUBTFUL_LETTERS = {"Windows-1252": "(?i)[ãæèêðñòõøûýþ]"}


def check_letters(names: list[str], encoding: str) -> None:
    """Nothing in a file says which code page it is in, and one page's ś is another's œ."""
    advice = "give the log's code page with --encoding (encoding= in Python), such as cp1250, cp1251, gbk or cp1252"
    if encoding in _WRONG_LETTERS and (wrong := [name for name in names if re.search(_WRONG_LETTERS[encoding], name)]):
        raise ValueError(f"a name reads as {wrong[0]!r}, which has wrong letters. To correct them, {advice}")
    if doubtful := [name for name in names if re.search(_DOUBTFUL_LETTERS.get(encoding, "\ufffd"), name)]:
        warnings.warn(f"a name reads as {doubtful[0]!r}. If its letters are wrong, {advice}", stacklevel=2)


class Text:
    """`read()` yields the bytes from their start. On a live stream it is called only once."""

    def __init__(self, read: Callable[[], Iterator[bytes]], encoding: str | None, live: bool) -> None:
        self.live, self._encoding, self._read = live, encoding, read
        self.detected = ""  # the encoding, unless it was given
        self._stream = self._decode()
        self._peeked: list[str] = []

    def blocks(self, peek: bool) -> Iterator[str]:
        """From the start. A stream keeps what is peeked at, to give it again."""
        yield from self._peeked
        for block in self._stream if self.live else self._decode():
            if peek and self.live:
                self._peeked.append(block)
            yield block

    def _decode(self) -> Iterator[str]:
        decoder, rest = None, ""
        for data in self._read():
            decoder = decoder or self._decoder(data)
            # A logger that loses power leaves NULs, and joined files have a byte-order mark each.
            text = rest + decoder.decode(data).replace("\0", "").replace("\ufeff", "").replace("\x1a", "")
            lines, newline, rest = text.rpartition("\n")
            if newline:
                yield lines + newline
            if len(rest) > _LONGEST_LINE:
                raise ValueError(f"the log has a line of over {_LONGEST_LINE:,} characters: it is not a table")
        if decoder and (rest := rest + decoder.decode(b"", final=True)):
            yield rest

    def _decoder(self, start: bytes) -> io.IncrementalNewlineDecoder:
        if not self._encoding:
            detected = chardet.detect(re.sub(rb"\0{4,}", b"", start), include_encodings=_ENCODINGS)["encoding"]
            if detected is None:
                raise ValueError("the log does not look like text. If it is, give --encoding (encoding= in Python)")
            self.detected, self._encoding = detected, detected.replace("ascii", "utf-8")  # only its start was seen
        return io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(self._encoding)("replace"), translate=True)
