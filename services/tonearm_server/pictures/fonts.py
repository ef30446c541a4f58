"""Finds fonts on this machine for text in any script."""

from contextlib import suppress

from matplotlib import font_manager, ft2font

_BUNDLED = "DejaVu Sans"


def families_for(text: str) -> list[str]:
    """Matplotlib's own font, then an installed one for each script that it lacks."""
    families, missing = [], set(map(ord, text))
    for font in sorted(font_manager.fontManager.ttflist, key=lambda one: one.name != _BUNDLED):
        if not missing:
            break
        if font.style != "normal" or font.weight != 400 or font.name.startswith("Last Resort"):
            continue
        with suppress(OSError, RuntimeError):  # it was removed since it was listed, or is damaged
            face = ft2font.FT2Font(font.fname)
            if face.scalable and (found := set(filter(face.get_char_index, missing))):
                families.append(font.name)
                missing -= found
    return families or [_BUNDLED]
