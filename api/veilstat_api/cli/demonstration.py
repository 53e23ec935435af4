"""The manual's example files, which the package carries, written out to be run and changed."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from veilstat_api.examples import FOLDER

_DEMO = {
    "loglinear.json": "social-welfare-2002.json",
    **{name: name for name in ("imputation.json", "main-survey.csv", "validation-survey.csv")},
}


def write_examples(folder: Path) -> None:
    _copy({path.name: path.name for path in FOLDER.iterdir()}, folder)


def write_demo(folder: Path) -> dict[str, Path]:
    """Each kind's request file."""
    _copy(_DEMO, folder)
    return {kind: folder / f"{kind}.json" for kind in ("loglinear", "imputation")}


def _copy(sources: Mapping[str, str], folder: Path) -> None:
    """A file that exists is left as it is, for it may be changed."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, source in sources.items():
        if not (folder / name).exists():
            shutil.copyfile(FOLDER / source, folder / name)
