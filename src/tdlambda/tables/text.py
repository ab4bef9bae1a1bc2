"""The bytes of a file or a stream, as blocks of whole lines."""

import codecs
import io
import re
from collections.abc import Callable, Iterator

import chardet

# Only these are on offer, since a few names on a page of digits are too little to tell one code page from another.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_LONGEST_LINE = 1 << 24


class Text:
    """`read()` yields the bytes from their start. On a live stream it is called only once."""

    def __init__(self, read: Callable[[], Iterator[bytes]], encoding: str | None, live: bool) -> None:
        self.encoding, self.live, self._read = encoding, live, read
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
        start = re.sub(rb"\0{4,}", b"", start)
        self.encoding = self.encoding or chardet.detect(start, include_encodings=_ENCODINGS)["encoding"]
        if self.encoding is None:
            raise ValueError("the log does not look like text. If it is, give --encoding (encoding= in Python)")
        return io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(self.encoding)("replace"), translate=True)
