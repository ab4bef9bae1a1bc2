"""Delimited text, from a file or as it arrives on a stream, as columns of text cells."""

import contextlib
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.csv

from tdlambda.tables.header import cell_kind, find_table
from tdlambda.tables.text import Text

_HEAD_LINES = 500
# What holds a comma or a semicolon that separates nothing: a quoted cell, a decimal comma, prose.
_NOT_SEPARATORS = re.compile(
    r'"[^"]*"|(?<=[;\t|])[-+ .\d]*,\d[^,;\t|]*(?=[;\t|]|$)|^[-+ .:\d]*,\d+(?=[;\t|])'
    r"|(?<=[^\W\d])[,;] (?=[^\W\d])"
)


class DelimitedText:
    def __init__(self, text: Text, separator: str | None = None) -> None:
        self._text = text
        lines: list[str] = []
        for block in text.blocks(peek=True):
            lines += io.StringIO(block).readlines()
            if len(lines) >= _HEAD_LINES or (text.live and _has_data(lines)):
                break
        head = lines[:_HEAD_LINES]
        self.separator = separator or _find_separator(head)
        parsed = list(self._rows(head))
        rows, ends = [row for row, _ in parsed], [0, *(end for _, end in parsed)]
        self.names, start = find_table(rows)
        self._first_block = slice(sum(map(len, lines[: ends[start]])), sum(map(len, lines)))
        kinds = [cell_kind(cell) for cell in rows[start]]
        self._ends_in_text = kinds[len(self.names) - 1 :][:1] == ["text"]

    def blocks(self, counts: Counter[str], peek: bool) -> Iterator[list[pa.Array]]:
        blocks, head = self._text.blocks(peek), ""
        while len(head) < self._first_block.stop and (block := next(blocks, "")):
            head += block
        for block in itertools.chain([head[self._first_block.start :]], blocks):
            yield self._split_even(block) or self._split_ragged(block, blocks, counts)

    def _split_even(self, block: str) -> list[pa.Array] | None:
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
                return [column.combine_chunks() for column in table.columns]
        return None

    def _split_ragged(self, block: str, later: Iterator[str], counts: Counter[str]) -> list[pa.Array]:
        width, pending, rows = len(self.names), io.StringIO(block).readlines()[::-1], []

        def lines() -> Iterator[str]:  # a quoted cell may run on into the next block
            while pending:
                yield pending.pop()
                if not pending:
                    pending.extend(io.StringIO(next(later, "")).readlines()[::-1])

        parsed = self._rows(lines())
        while pending:
            row, _ = next(parsed)
            if any(cell.count("\n") > 1 and cell.count(self.separator) >= 2 * width for cell in row):
                raise ValueError(f'an unpaired quote (") joins several rows, from {str(row)[:60]}. Remove it')
            if any(cell.strip() for cell in row[width:]) and not self._ends_in_text:
                # There is no telling which value belongs to which column.
                counts["rows with too many cells"] += 1
                row = [cell if cell_kind(cell) == "time" else "NaN" for cell in row[:width]]
            rows.append(row[:width] + [""] * (width - len(row)))
        return [pa.array([row[index] or None for row in rows], pa.string()) for index in range(width)]

    def _rows(self, lines: Iterable[str]) -> Iterator[tuple[list[str], int]]:
        """Each row, and the number of lines read so far."""
        lines = map(str.strip, lines) if self.separator == " " else lines
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        try:
            yield from ((row, reader.line_num) for row in reader)
        except csv.Error as error:
            raise ValueError(f'the log has an unpaired quote (") or is not text: {error}') from None


def _has_data(lines: list[str]) -> bool:
    """Whether a stream has got past its titles, so that its first row need not wait for a second."""
    rows = [[cell_kind(cell.strip('"')) for cell in re.split("[,;\t|]", line.strip())] for line in lines[-5:]]
    valued = [bool({"number", "time"} & set(row)) for row in rows]
    under_names = len(rows) > 1 and not valued[-2] and len(rows[-2]) > 1 and "empty" not in rows[-2][1:]
    return (valued[-1] and (under_names or "text" not in rows[-1])) or sum(valued) == 5


def _find_separator(head: list[str]) -> str:
    lines = [line.strip(" \n") for line in head if re.search(r"\d", line)][-40:]
    lines = lines[len(lines) // 2 :]  # titles would mislead
    if not lines:
        raise ValueError("the log has no rows with numbers")
    above = [line for line in head if not re.fullmatch(r"\s*(-?\d+(,\d+)?)?\s*", line)]
    if len(above) < len(head) / 2 + 1 and above and "," not in "".join(above):
        return ";"  # one column, so its commas mark decimals
    masked = [_NOT_SEPARATORS.sub("0", line) for line in lines]
    if common := [mark for mark in "\t;|," if 2 * sum(mark in line for line in masked) >= len(masked)]:
        unquoted = [re.sub(r'"[^"]*"', "", line) for line in head]
        # The header decides between the separator and a mark in every row's note.
        return max(common, key=lambda mark: sum(mark in line for line in unquoted))
    spaced = 2 * sum(" " in line and cell_kind(line) == "text" for line in masked) >= len(lines)
    return " " if spaced else ","
