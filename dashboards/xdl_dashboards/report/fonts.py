"""The fonts that a PDF can draw on, and the characters that none of them has."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

import matplotlib
from fontTools import unicodedata
from fontTools.ttLib import TTCollection, TTFont
from matplotlib.font_manager import findSystemFonts

from xdl_monitor.results.wording import series

_BUNDLED = Path(matplotlib.get_data_path(), "fonts", "ttf")
_CJK = {"Han", "Hiragana", "Katakana", "Hangul", "Bopomofo"}
_EMOJI = range(0x1F000, 0x1FB00)


class Fonts:
    """DejaVu Sans, which comes with Matplotlib, and for other scripts whatever is installed."""

    def __init__(self, folder: Path | None) -> None:
        self.files = sorted(_BUNDLED.glob("DejaVuSans*.ttf"))
        self.missing: set[str] = set()
        self._folder, self._known = folder, {"\n", *_characters(_BUNDLED / "DejaVuSans.ttf")}

    def spelled(self, text: str) -> str:
        """With its code in place of a character that cannot be drawn, which PDF/A forbids."""
        for character in sorted(set(text) - self._known):
            found = next((file for file, own in self._others if character in own), None)
            if found is None:
                self.missing.add(character)
                text = text.replace(character, f"[U+{ord(character):04X}]")
            elif found not in self.files:
                self.files.append(found)
        return text

    def warning(self) -> str | None:
        if not self.missing:
            return None
        first = min(self.missing)
        fonts = series(sorted({_font_for(character) for character in self.missing}))
        return (
            f"No font here has some of the text, so the PDF shows codes such as "
            f"[U+{ord(first):04X}]. Install {fonts}, or put such a font in the folder that "
            "report.fonts names."
        )

    @cached_property
    def _others(self) -> list[tuple[Path, set[str]]]:
        """The user's first, and regular weights before others."""
        own = findSystemFonts([str(self._folder)]) if self._folder else []
        ranked = sorted({*own, *findSystemFonts()}, key=lambda f: (f not in own, "Bold" in f, f))
        return [(Path(file), _characters(Path(file))) for file in ranked]


def _characters(file: Path) -> set[str]:
    with suppress(Exception), file.open("rb") as stream:  # a font that cannot be read has none
        font = TTCollection(stream, lazy=True)[0] if file.suffix == ".ttc" else TTFont(stream)
        return set(map(chr, font.getBestCmap()))
    return set()


def _font_for(character: str) -> str:
    script = unicodedata.script_name(unicodedata.script(character))
    if script in _CJK or any(own in unicodedata.block(character) for own in ("CJK", "Fullwidth")):
        return "Noto Sans CJK"
    if script in ("Common", "Inherited", "Unknown"):
        return "Noto Emoji" if ord(character) in _EMOJI else "Noto Sans Symbols"
    return f"Noto Sans {script}"
