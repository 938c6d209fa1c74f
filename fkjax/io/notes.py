"""Telling the user about files that were left out or look wrong."""

import logging
from collections.abc import Sequence


def tell(notes: list[str], note: str) -> None:
    """Keeps a note and logs it as a warning, which Python prints on stderr by default."""
    notes.append(note)
    logging.getLogger("fkjax").warning("%s", note)


def some(names: Sequence[object], limit: int = 3) -> str:
    """Lists the first few names and counts the rest."""
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(map(str, names[:limit])) + rest
