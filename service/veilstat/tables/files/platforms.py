"""What each survey platform adds to the answers: header rows, identity, and rows to leave out."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from veilstat.tables.files.raw import Header, Record
from veilstat_schemas.datasets import Platform


def key(name: str) -> str:
    """A name without its group, question text, case or punctuation: "meta/IP Address"."""
    return re.sub(r"[^\w]|(?<=\w)_", "", name.split(". ")[0].rsplit("/", 1)[-1].casefold())


def _plain_header(records: Sequence[Record]) -> Header:
    return Header(list(records[0]), records=records[:1])


@dataclass(frozen=True)
class Export:
    platform: Platform
    marks: Sequence[set[str]]
    """It has all the `key`s of one of these."""
    identity: str
    """A pattern for the `key`s of the identity columns."""
    header: Callable[[Sequence[Record]], Header] = _plain_header
    """Takes the rows from the column names on."""
    previews: dict[str, str] = field(default_factory=dict)
    """By a column's `key`, a pattern for the values that mark a trial by the survey's author."""
    rejected: dict[str, str] = field(default_factory=dict)
    suspected: dict[str, str] = field(default_factory=dict)
    """Flagged by a rule, and not by a person: on a shared device, honest answers repeat."""
    identity_values: str = ""
    """A pattern for what identity columns hold, whatever they are called."""


def _has_import_ids(record: Record) -> bool:
    return any(cell.startswith("{") and "ImportId" in cell for cell in record)


def _qualtrics_header(records: Sequence[Record]) -> Header:
    names = list(records[0])
    second, third = [*records[1:3], (), ()][:2]
    if _has_import_ids(second):
        return Header(names, records=records[:2])
    # Every response has a digit in its dates, and no translation of "Start Date" has.
    dated = ("startdate", "enddate", "recordeddate", "v1", "v8")
    dates = "".join(cell for name, cell in zip(names, second, strict=False) if key(name) in dated)
    if not _has_import_ids(third) and (not dates or re.search(r"\d", dates)):
        return _plain_header(records)
    if names[0] == "V1":  # The legacy export names its own columns in the second row.
        names[:10] = second[:10]
    return Header(names, second, records[: 3 if _has_import_ids(third) else 2])


_WHOLE_ANSWER = ("", "Response", "Open-Ended Response")


def _surveymonkey_header(records: Sequence[Record]) -> Header:
    """A question stands over its first column only, and the second row names its parts."""
    if len(records) < 2 or records[1][0]:
        return _plain_header(records)
    names, question = [], ""
    for place in range(max(map(len, records[:2]))):
        above, part = (record[place] if place < len(record) else "" for record in records[:2])
        question = above or question
        names.append(above if part in _WHOLE_ANSWER else f"{question} - {part}")
    return Header(names, records=records[:2])


def _kobo_header(records: Sequence[Record]) -> Header:
    tags = [cell for record in records[1:2] for cell in record if cell]
    tagged = tags and all(tag.startswith("#") for tag in tags)
    return Header(list(records[0]), records=records[: 2 if tagged else 1])


_DEVICE = "(meta)?(deviceid|simserial|subscriberid|phonenumber|username|email|_?startgeopoint.*)"
_GEOPOINT = r"-?\d+\.\d+ -?\d+\.\d+( -?[\d.]+){0,2}"

_QUALTRICS = Export(
    "qualtrics",
    [
        {"responseid", "recordeddate"},
        {"responseid", "distributionchannel"},
        {"responseid", "responseset"},
    ],
    "ipaddress|recipient(lastname|firstname|email|phonenumber)|external(data)?reference"
    "|location(latitude|longitude|accuracy)|name|emailaddress",
    _qualtrics_header,
    previews={
        "status": "1|2|9|17|.*preview.*|survey test",
        "distributionchannel": "preview|test",
    },
    suspected={"status": "8|12|40|.*spam"},
)
_SURVEYMONKEY = Export(
    "surveymonkey",
    [{"respondentid", "collectorid"}],
    r"ipaddress|emailaddress|firstname|lastname|custom(data)?\d*",
    _surveymonkey_header,
)
_GOOGLE_FORMS = Export(
    "google_forms", [], "username|emailadd?ress?e?|adresseemail|direccióndecorreoelectrónico"
)
_TIMESTAMPS = ("Timestamp", "Zeitstempel", "Tijdstempel", "Horodateur", "Marca temporal")
LIMESURVEY = Export(
    "limesurvey",
    [{"submitdate", "lastpage"}, {"submitdate", "startlanguage"}, {"datesubmitted", "lastpage"}],
    "ipaddr|ipaddress|token|accesscode|refurl|referrerurl|firstname|lastname|email(address)?"
    "|zugangs(code|schlüssel)|(vor|nach)name|weiterleitungsurl"
    "|toegangscode|(voor|achter)naam|codedaccès|prénom|nom(defamille)?"
    "|códigodeacceso|nombres?|apellidos?|codicediaccesso|nome|cognome",
    identity_values=r"https?://\S+",
)
# Its headings come in the survey's language, but each row starts with the response's number, when
# it was submitted, the last page, the language and a random seed.
_LIMESURVEY_START = re.compile(
    r"\d+\|(\d[\d./-]{7,9} [\d:]+)?\|(-?\d+)?\|[a-z]{2}(-[-\w]+)?\|\d{3,}"
)
_EXPORTS = [
    _QUALTRICS,
    _SURVEYMONKEY,
    LIMESURVEY,
    Export(
        "kobo",
        [{"_uuid", "_id"}, {"_uuid", "_submissiontime"}],
        f"_submittedby|_geolocation|_.+(latitude|longitude|altitude)|{_DEVICE}",
        _kobo_header,
        rejected=dict.fromkeys(["_validationstatus", "uid"], "(validation_status_)?not.approved"),
        identity_values=_GEOPOINT,
    ),
    Export(
        "odk",
        [{"key", "submissiondate"}, {"key", "parentkey"}, {"submitterid", "reviewstate"}],
        f"submitter(id|name)|latitude|longitude|altitude|{_DEVICE}",
        rejected={"reviewstate": "rejected"},
        identity_values=_GEOPOINT,
    ),
]
_REDCAP = Export("redcap", [], "(redcap)?surveyidentifier")
_REDCAP_OWN = {"recordid", "surveyidentifier", "surveytimestamp"}


def recognise(names: Record, below: Sequence[Record] = ()) -> Export | None:
    """The platform whose export has these column names, over the rows `below`."""
    keys = set(map(key, names))
    second = below[0] if below else [""]
    for export in _EXPORTS:
        if any(marks <= keys for marks in export.marks):
            return export
    legacy = names[:1] == ["V1"] and second[0] == "ResponseID"
    if legacy or any(map(_has_import_ids, below[:2])):
        return _QUALTRICS
    if "respondentid" in keys and not second[0] and set(second) & set(_WHOLE_ANSWER[1:]):
        return _SURVEYMONKEY
    complete = any(name.endswith("_complete") or name == "Complete?" for name in names)
    if any(name.startswith("redcap_") for name in names) or (complete and keys & _REDCAP_OWN):
        return _REDCAP
    # A row of data has that shape too, and is no header.
    if _LIMESURVEY_START.fullmatch("|".join(second[:5])) and not names[0].isdigit():
        return LIMESURVEY
    return _GOOGLE_FORMS if len(keys) > 2 and names[0] in _TIMESTAMPS else None
