"""Short forms of long labels. Some survey platforms name a column by its whole question."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from pydantic import BaseModel

from veilstat.reports.document import Report
from veilstat_schemas.data import Data

_LONGEST = 48
_SHORT = 32
_SHARED = 16
_MOST_LABELS = 200


class Abbreviations:
    """Shortens each long label wherever it stands, and remembers which ones a reader has met."""

    def __init__(self, report: Report) -> None:
        found = dict.fromkeys(each for each in report.labels if len(each) > _LONGEST)
        labels = list(islice(found, _MOST_LABELS))
        # A term such as "A:B" reads better as its shortened parts.
        labels = [each for each in labels if sum(other in each for other in labels) == 1]
        self._forms: dict[str, str] = {}
        for label in labels:
            form = _short_form(label, labels)
            taken = form in self._forms.values()
            self._forms[label] = f"{form} ({len(self._forms) + 1})" if taken else form
        self.key: dict[str, str] = {}
        """The whole label of each short form that was used."""

    def __call__(self, text: str) -> str:
        for label, form in self._forms.items() if len(text) > _LONGEST else ():
            if label in text:
                text, self.key[form] = text.replace(label, form), label
        return text


def _short_form(label: str, labels: Iterable[str]) -> str:
    """Its first words, after those that it shares with another question of its battery."""
    others = [other for other in labels if other != label]
    start = 0
    for space in re.finditer(" ", label):
        others = [other for other in others if other.startswith(label[: space.end()])]
        if not others:
            break
        start = space.end()
    rest = label[start:] if start >= _SHARED else label
    words = rest if len(rest) <= _SHORT else rest[:_SHORT].rsplit(" ", 1)[0].rstrip(",:;") + "…"
    return "…" * (rest != label) + words


def labels_in(request: object) -> Iterator[str]:
    """All the text in a request, but for its data and its counts."""
    if isinstance(request, str):
        yield request
    elif isinstance(request, BaseModel) and not isinstance(request, Data):
        for field, value in request:
            if field not in ("counts", "estimates", "variances"):
                yield from labels_in(value)
    elif isinstance(request, list | dict):
        for each in [*request, *request.values()] if isinstance(request, dict) else request:
            yield from labels_in(each)
