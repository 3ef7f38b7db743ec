"""Finding the images that a label file names, wherever it was written."""

import os
import unicodedata
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from lmkjax.data.containers import stamp


class Places:
    """Looks for images in some folders, in turn.

    A path from another machine is tried by ever shorter ends of it, but never so that two names
    give one file.
    """

    def __init__(self, folders: Iterable[Path]) -> None:
        self._folders = list(folders)
        self._found: dict[str, Path | None] = {}
        self._taken: set[Path] = set()

    def __call__(self, *spellings: str) -> Path:
        """Returns the file of a name, or else the first place where it might have been."""
        names = [name.replace("\\", "/").replace("\0", "") for name in spellings]
        for name in names:
            if name not in self._found:
                self._found[name] = self._search(name)
            if found := self._found[name]:
                return found
        return self._folders[0] / names[0]

    def _search(self, name: str) -> Path | None:
        given = PureWindowsPath(name)
        foreign = bool(given.anchor) or ".." in given.parts
        ends = ["/".join(given.parts[-count:]) for count in range(min(len(given.parts), 8), 0, -1)]
        for end in [name, *ends * foreign]:
            # macOS stores accents apart from their letters.
            forms = dict.fromkeys([end, *(unicodedata.normalize(f, end) for f in ("NFC", "NFD"))])
            for place in (folder / form for folder in self._folders for form in forms):
                if stamp(place) and (end == name or place not in self._taken):
                    self._taken.add(place)
                    return place
        return None


def name_from(folder: Path, image: Path) -> str:
    """Returns an image's path as a label file in a folder should give it."""
    return Path(os.path.relpath(image.parent.resolve() / image.name, folder.resolve())).as_posix()
