"""Whether some warnings hold each entry of a module of the catalogue."""

import re
from string import Formatter

from veilstat.notices import Entry


def entries(module):
    return {name: each for name, each in vars(module).items() if isinstance(each, Entry)}


def never_raised(module, warnings):
    """The names of the entries whose code and wording are those of none of the warnings."""

    def is_raised(entry):
        parts = Formatter().parse(entry.message)
        wording = "".join(re.escape(text) + ".*" * (field is not None) for text, field, *_ in parts)
        return any(
            each.code == entry.code and re.fullmatch(wording, each.message, re.DOTALL)
            for each in warnings
        )

    return [name for name, entry in entries(module).items() if not is_raised(entry)]
