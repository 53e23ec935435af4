"""The catalogue of warnings, with a module for each subject.

Nothing else makes a `Notice`. An analysis decides when an entry applies, and fills in its fields.
"""

from dataclasses import dataclass

from veilstat_schemas.base import Notice


@dataclass(frozen=True)
class Entry:
    """A warning. Entries share a code where one cause needs several wordings."""

    code: str
    message: str
    """With fields for `str.format`. None of them may be given a respondent's value."""

    def __call__(self, **fields: object) -> Notice:
        return Notice(code=self.code, message=self.message.format(**fields))
