"""Short forms of long labels. Some survey platforms name a column by its whole question."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from pydantic import BaseModel

from veilstat.reports.document import Report
from veilstat.reports.wording import QUOTED, named, sentences_in
from veilstat_schemas.data import Data

_LONGEST = 48
_LONGEST_QUOTED = 300
_SHARED = 16
_MOST_LABELS = 200


class Abbreviations:
    """Shortens long labels in tables and plots, and remembers which ones a reader has met.

    A sentence quotes its labels and must stand by itself, so there they stay whole. Only the words
    that a question shares with an earlier one of the same sentence are left out.
    """

    def __init__(self, report: Report) -> None:
        found = dict.fromkeys(each for each in report.labels if len(each) > _LONGEST)
        self._labels = labels = list(islice(found, _MOST_LABELS))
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
        if len(text) <= _LONGEST or not self._labels:
            return text
        # A label that has full stops or quotes of its own would not survive being taken apart.
        if text in self._forms or "“" not in text:
            return self._shortened(text)
        return " ".join(map(self._sentence, sentences_in(text)))

    def _sentence(self, text: str) -> str:
        parts = re.split(f"({QUOTED})", text)
        quoted = [part[1:-1] for part in parts[1::2]]
        for place, label in enumerate(quoted):
            earlier = [each for each in quoted[:place] if each != label]
            if len(label) > _LONGEST_QUOTED:
                parts[2 * place + 1] = named(self._shortened(label))
            elif len(label) > _LONGEST and (stem := _stem(label, earlier)):
                parts[2 * place + 1] = named("…" + label[stem:])
        return "".join(parts)

    def _shortened(self, text: str) -> str:
        for label, form in self._forms.items():
            if label in text:
                text, self.key[form] = text.replace(label, form), label
        return text


def _stem(label: str, others: Iterable[str]) -> int:
    """The length of the first words that it shares with another question of its battery, or 0."""
    length, sharing = 0, list(others)
    for space in re.finditer(" (?=.)", label):
        sharing = [other for other in sharing if other.startswith(label[: space.end()])]
        if not sharing:
            break
        length = space.end()
    return length if length >= _SHARED else 0


def _short_form(label: str, labels: Iterable[str]) -> str:
    """The words that tell it from the others. Of too many, the first few and the last stay."""
    others = [other for other in labels if other != label]
    start = _stem(label, others)
    ending = _stem(label[start:][::-1], (other[::-1] for other in others))
    words = label[start : len(label) - ending]
    if len(words) > _LONGEST:
        third = _LONGEST // 3
        words = f"{words[:third].rsplit(' ', 1)[0]} … {words[-2 * third :].split(' ', 1)[-1]}"
    return "…" * bool(start) + words + "…" * bool(ending)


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
