"""When two names that people typed are the same name."""

import re
import unicodedata
from collections.abc import Iterable


def folded(name: str) -> str:
    lowered = unicodedata.normalize("NFKC", name).casefold()  # which can split a letter up again
    return " ".join(unicodedata.normalize("NFKC", lowered).split())


def genre_key(genre: str) -> str:
    """Hip-Hop, hip hop and HIPHOP are one genre. The same goes for tags."""
    return re.sub(r"[-_ \u2010-\u2015]", "", folded(genre))


def artist_groups(artists: Iterable[str], *, unknown_last: bool = False) -> list[str]:
    """A key for each track, which its artist's others share. An unknown artist is a group of one.

    Seeded splits, and so published figures, depend on how the keys sort.
    """
    mark = "\U0010ffff" if unknown_last else "#"
    return [artist.casefold() or f"{mark}{n} UNKNOWN" for n, artist in enumerate(artists)]
