"""Measures and wraps a chart's text. Lengths are in points."""

import re
import textwrap
import unicodedata

from xdl_monitor.results.wording import printable

FONT_SIZE = 10
LINE_HEIGHT = 12.5
# No common font is wider than the first, so text that fits in it fits in any.
FONTS = "'DejaVu Sans', 'Bitstream Vera Sans', 'Lucida Grande', Verdana, Arial, sans-serif"

_BREAKS = re.compile(r"(\s+|(?<=[_-]))")  # a long column name may break after an underscore
# Widths as shares of the font's size.
_WIDTHS = {
    **dict.fromkeys("abcdeghknopqsuvxyz0123456789_", 0.63),
    **dict.fromkeys("ijlI.,:;'|/ ", 0.32),
    **dict.fromkeys("frt!-()[]", 0.41),
    **dict.fromkeys("mwMW%@…", 1.0),
}
_OTHER_WIDTH, _FULL_WIDTH = 0.78, 1.1


def width_of(text: str) -> float:
    """Estimate the width of the longest line."""
    return FONT_SIZE * max(sum(map(_character_width, line)) for line in text.split("\n"))


def height_of(text: str) -> float:
    return LINE_HEIGHT * (text.count("\n") + 1)


def wrapped(text: str, room: float, max_lines: int = 3) -> str:
    """Break a user's text into lines that fit the room, and cut it short if they are too many."""
    for length in range(max(2, int(2 * room / FONT_SIZE)), 1, -1):
        wrapper = textwrap.TextWrapper(length)
        wrapper.wordsep_re = _BREAKS
        lines = wrapper.wrap(printable(text[: 2 * length * max_lines]))
        if len(lines) > max_lines:
            lines[max_lines - 1 :] = [lines[max_lines - 1][: length - 1] + "…"]
        if width_of(shown := "\n".join(lines)) <= room:
            break
    return shown


def _character_width(character: str) -> float:
    is_full = unicodedata.east_asian_width(character) in "WF"
    return _WIDTHS.get(character, _FULL_WIDTH if is_full else _OTHER_WIDTH)
