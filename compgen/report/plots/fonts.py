"""How wide a font is, and further fonts for the characters that it lacks."""

from functools import cache

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

_SAMPLE = "LSTM Transformer 4 operators Accuracy (%) 100"


def is_installed(family: str) -> bool:
    """Whether matplotlib can find a font of this name."""
    try:
        findfont(FontProperties(family=[family]), fallback_to_default=False)
    except ValueError:
        return False
    return True


def character_points() -> float:
    """Return the mean width of a character of matplotlib's current font, at its current size."""
    font = FontProperties()
    return font.get_size_in_points() * _character_ems(findfont(font))


@cache
def _character_ems(file: str) -> float:
    width, _, _ = text_to_path.get_text_width_height_descent(_SAMPLE, FontProperties(fname=file, size=1), ismath=False)
    return width / len(_SAMPLE)


def add_fallback_fonts(figure: Figure) -> set[str]:
    """Give each text the further fonts that it needs, and return the characters that no installed font has."""
    missing = set()
    for text in figure.findobj(Text):
        if text.get_text().isascii():
            continue
        own = findfont(text.get_fontproperties())
        for character in sorted(set(text.get_text()) - {"\n"}):
            if _has(own, character):
                continue
            if family := _family_with(character):
                text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), family])))
            else:
                missing.add(character)
    return missing


def _has(file: str, character: str) -> bool:
    return bool(get_font(file).get_char_index(ord(character)))


@cache
def _family_with(character: str) -> str | None:
    for family, file in _upright_fonts().items():
        if _has(file, character):
            return family
    return None


@cache
def _upright_fonts() -> dict[str, str]:
    """The file of each family, with matplotlib's default first. Its Last Resort font draws only placeholders."""
    families = sorted({font.name for font in fontManager.ttflist if not font.name.startswith("Last Resort")})
    return {family: findfont(FontProperties(family=[family])) for family in ["DejaVu Sans", *families]}
