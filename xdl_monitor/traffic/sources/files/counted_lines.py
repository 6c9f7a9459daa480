"""Hands out a delimited file's lines: one by one, or as a table where they are well formed."""

from collections import deque
from collections.abc import Iterator, Sequence

import pyarrow as pa

from xdl_monitor.traffic.limits import MAX_LINE, TooLargeError
from xdl_monitor.traffic.sources.files.plain_lines import split_plain_lines
from xdl_monitor.traffic.sources.files.text import TextFile

_BLOCK_CHARACTERS = 1_000_000


class CountedLines:
    """A file's lines, with counts of the lines and characters read so far.

    The reader sets `row_start` to `characters` after each row, so that a row's length is limited
    even if it spans many lines.
    """

    def __init__(self, text: TextFile) -> None:
        self._text, self._last_line = text, "\n"
        self._blocks, self._unread = _in_blocks(text.lines()), deque[str]()
        self._is_untried = False
        self.count = self.characters = self.row_start = 0

    def __iter__(self) -> Iterator[str]:
        while self._unread or self._read_block():
            line = self._unread.popleft()
            self.count += 1
            self.characters += len(line)
            self._last_line = line
            if self.characters - self.row_start > MAX_LINE:
                raise TooLargeError(
                    f"{self._text.name} has a row of more than {MAX_LINE:,} characters."
                )
            yield line

    def take_plain_rows(self, delimiter: str, names: Sequence[str]) -> pa.Table | None:
        """Split the rest of a block at once, if all its lines are plain rows. Call between records.

        The block's last line is left to be read alone, since it may be the file's last.
        """
        if not (self._is_untried if self._unread else self._read_block()):
            return None
        self._is_untried, lines = False, list(self._unread)
        if (table := split_plain_lines(lines, delimiter, names)) is None:
            return None
        self._unread = deque([lines.pop()])
        self.count += len(lines)
        self.characters += sum(map(len, lines))
        return table.slice(0, len(lines))

    def has_line_end(self) -> bool:
        return self._last_line.endswith(("\n", "\r"))

    def _read_block(self) -> bool:
        self._unread, self._is_untried = deque(next(self._blocks, ())), True
        return bool(self._unread)


def _in_blocks(lines: Iterator[str]) -> Iterator[list[str]]:
    """Group lines. If reading fails, the lines before the failure are yielded first."""
    block, characters = [], 0
    try:
        for line in lines:
            block.append(line)
            if (characters := characters + len(line)) > _BLOCK_CHARACTERS:
                yield block
                block, characters = [], 0
    except Exception:
        yield from filter(None, [block])
        raise
    yield block
