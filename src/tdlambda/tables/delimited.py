"""Delimited text, from a file or as it arrives on a stream, as tables of text cells."""

import codecs
import contextlib
import csv
import io
import itertools
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import charset_normalizer
import pyarrow as pa
import pyarrow.csv

from tdlambda.tables.header import cell_kind, find_table

BLOCK_BYTES = 1 << 20
_HEAD_LINES = 500
_LONGEST_LINE = 1 << 24
# In order of preference: a page of digits gives no evidence on which to rank these or other code pages.
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]
# Western words have an accent or two in a row. A word of another alphabet, read as Windows-1252, has nothing else.
_GARBLED = re.compile(r"[^\0-\x7f]{4,}")
# What holds a comma or a semicolon that separates nothing: a quoted cell, a decimal comma, prose.
_NOT_SEPARATORS = re.compile(
    r'"[^"]*"|(?<=[;\t|])[-+ .\d]*,\d[^,;\t|]*(?=[;\t|]|$)|^[-+ .:\d]*,\d+(?=[;\t|])'
    r"|(?<=[^\W\d])[,;] (?=[^\W\d])"
)


class DelimitedText:
    """Splits what `read` returns into rows. `read(size)` gives the bytes at hand, and none at the end."""

    def __init__(self, read: Callable[[int], bytes], encoding: str | None, counts: Counter[str], live: bool) -> None:
        self._counts = counts
        self._blocks = _whole_lines(read, encoding)
        lines: list[str] = []
        for block in self._blocks:
            lines += io.StringIO(block).readlines()
            if len(lines) >= _HEAD_LINES or (live and _has_data(lines)):
                break
        head = lines[:_HEAD_LINES]
        self.separator = _sniff_separator(head)
        reader = self._reader(iter(head))
        rows, ends = [], [0]
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
        self.names, start = find_table(rows)
        self._first_block = "".join(lines[ends[start] :])
        kinds = [cell_kind(cell) for cell in rows[start]]
        self._ends_in_text = kinds[len(self.names) - 1 :][:1] == ["text"]

    def __iter__(self) -> Iterator[pa.Table]:
        for block in itertools.chain([self._first_block], self._blocks):
            table = self._split_even(block)
            yield self._split_ragged(block) if table is None else table

    def _split_even(self, block: str) -> pa.Table | None:
        """The quick way, for a block in which every line is one full row."""
        if self.separator == " " or ('"' in block and (' "' in block or block.count('"') % 2)):
            return None
        names = [str(index) for index in range(len(self.names))]
        with contextlib.suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                pa.py_buffer(block.encode()),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=4 * len(block) + 1),
                pyarrow.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
                ),
            )
            if table.num_rows == block.count("\n"):  # or else quotes have joined some lines
                return table
        return None

    def _split_ragged(self, block: str) -> pa.Table:
        width, pending, rows = len(self.names), io.StringIO(block).readlines()[::-1], []

        def lines() -> Iterator[str]:  # a quoted cell may run on into the next block
            while pending:
                yield pending.pop()
                if not pending:
                    pending.extend(io.StringIO(next(self._blocks, "")).readlines()[::-1])

        reader = self._reader(lines())
        while pending:
            try:
                row = next(reader)
            except csv.Error as error:
                raise ValueError(f'the log has an unpaired quote (") or is not text: {error}') from None
            if any(cell.count("\n") > 1 and cell.count(self.separator) >= 2 * width for cell in row):
                raise ValueError(f'an unpaired quote (") joins several rows, from {str(row)[:60]}. Remove it')
            if any(cell.strip() for cell in row[width:]) and not self._ends_in_text:
                # There is no telling which value belongs to which column.
                self._counts["rows with too many cells"] += 1
                row = [cell if cell_kind(cell) == "time" else "NaN" for cell in row[:width]]
            rows.append(row[:width] + [""] * (width - len(row)))
        columns = [pa.array([row[index] or None for row in rows], pa.string()) for index in range(width)]
        return pa.table(columns, names=[str(index) for index in range(width)])

    def _reader(self, lines: Iterator[str]) -> Any:
        if self.separator == " ":
            lines = (line.strip() for line in lines)
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True)


def _whole_lines(read: Callable[[int], bytes], encoding: str | None) -> Iterator[str]:
    data = read(BLOCK_BYTES)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ValueError("the log is a workbook or a zip archive. Save the table as CSV or Parquet")
    if encoding is None:
        sample = data[:65_536].rstrip(bytes(range(128, 256)))  # not half a character
        found = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1.0)
        fitting = [name for match in found for name in match.could_be_from_charset if name in _ENCODINGS]
        if not fitting:
            raise ValueError("the log's encoding is unknown. Give --encoding (encoding= in Python)")
        encoding = min(fitting, key=_ENCODINGS.index)
        if encoding == "cp1252" and (garbled := _GARBLED.search(sample.decode(encoding, "replace"))):
            raise ValueError(
                f"the log is not Unicode, and as Windows-1252 it reads {garbled[0]!r:.40}. Give its code page with "
                "--encoding (encoding= in Python), such as cp1251, gbk, shift_jis or cp1252"
            )
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("replace"), translate=True)
    rest = ""
    while data:
        # A logger that loses power leaves NULs, and joined files have a byte-order mark each.
        text = rest + decoder.decode(data).replace("\0", "").replace("\ufeff", "")
        lines, newline, rest = text.rpartition("\n")
        if newline:
            yield lines + newline
        if len(rest) > _LONGEST_LINE:
            raise ValueError(f"the log has a line of over {_LONGEST_LINE:,} characters: it is not a table")
        data = read(BLOCK_BYTES)
    if rest := rest + decoder.decode(b"", final=True):
        yield rest


def _has_data(lines: list[str]) -> bool:
    """Whether a stream has got past its titles, so that its first row need not wait for a second."""
    rows = [[cell_kind(cell.strip('"')) for cell in re.split("[,;\t|]", line.strip())] for line in lines[-5:]]
    valued = [bool({"number", "time"} & set(row)) for row in rows]
    under_names = len(rows) > 1 and not valued[-2] and len(rows[-2]) > 1 and "empty" not in rows[-2][1:]
    return (valued[-1] and (under_names or "text" not in rows[-1])) or sum(valued) == 5


def _sniff_separator(head: list[str]) -> str:
    import duckdb  # slow to import, and only text needs it

    lines = [line.strip(" \n") for line in head if re.search(r"\d", line)][-40:]
    lines = lines[len(lines) // 2 :]  # titles would mislead the sniffer
    if not lines:
        raise ValueError("the log has no rows with numbers")
    above = [line for line in head if not re.fullmatch(r"\s*(-?\d+(,\d+)?)?\s*", line)]
    if len(above) < len(head) / 2 + 1 and above and "," not in "".join(above):
        return ";"  # one column, so its commas mark decimals
    masked = [_NOT_SEPARATORS.sub("0", line) for line in lines]
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={"threads": 1}) as database:
        sample = Path(folder, "sample.csv")
        sample.write_text("\n".join(masked) + "\n", encoding="utf-8")
        options = "all_varchar=true, null_padding=true, strict_mode=false"
        query = f"SELECT Delimiter, len(Columns) FROM sniff_csv(?, {options})"
        try:
            separator, width = database.execute(query, [str(sample)]).fetchall()[0]
        except duckdb.Error:
            raise ValueError("the log is not a table of comma, semicolon or tab separated text") from None
    spaced = width == 1 and 2 * sum(" " in line and cell_kind(line) == "text" for line in masked) >= len(lines)
    return " " if spaced else separator
