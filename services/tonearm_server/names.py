"""When two names that people typed are the same name."""

import re
import unicodedata


def folded(name: str) -> str:
    lowered = unicodedata.normalize("NFKC", name).casefold()  # which can split a letter up again
    return " ".join(unicodedata.normalize("NFKC", lowered).split())


def genre_key(genre: str) -> str:
    """Hip-Hop, hip hop and HIPHOP are one genre. The same goes for tags."""
    return re.sub(r"[-_ \u2010-\u2015]", "", folded(genre))
