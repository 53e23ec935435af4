"""The thesis's 2002 survey as each platform and program would save it."""

import csv
import json
import random
from dataclasses import dataclass, field

from tests.tables.helpers import MARKER, delimited, statistical, workbook, zipped

# Table 1 of de Hoop (2009).
DESIGN = {"type": "forced", "p_forced_yes": 0.1868, "p_forced_no": 0.0671}
COUNTS = {
    f"{profile:04b}": count
    for profile, count in enumerate(
        [769, 189, 142, 78, 132, 56, 40, 31, 137, 31, 32, 30, 34, 26, 15, 18]
    )
}
PROFILES = [profile for profile, count in COUNTS.items() for _ in range(count)]
random.Random(2002).shuffle(PROFILES)
NAMES = ["A", "B", "C", "D"]
WHEN = "2002-03-04 10:15:00"
ONE_IS_YES = {"mapping": {"1": "yes", "2": "no"}}


@dataclass
class Saved:
    """A file, what its description must say, and the request's fields that go with it.

    Each identity column holds the marker.
    """

    content: str | bytes
    format: str = "csv"
    platform: str | None = None
    notes: set = field(default_factory=set)
    questions: list = field(default_factory=lambda: NAMES)
    coding: dict = field(default_factory=dict)
    fields: dict = field(default_factory=dict)

    def __post_init__(self):
        if isinstance(self.content, str):
            self.content = self.content.encode()

    def request(self, dataset_id):
        data = {"dataset_id": dataset_id} | self.coding
        return {"design": DESIGN, "data": data, "questions": self.questions} | self.fields


def answers(no=0, yes=1):
    return [[yes if digit == "1" else no for digit in profile] for profile in PROFILES]


def by_column(rows):
    return dict(zip(NAMES, map(list, zip(*rows, strict=True)), strict=True))


def qualtrics_rows(no, yes, normal, preview):
    own = ["StartDate", "Status", "IPAddress", "RecordedDate", "ResponseId", "RecipientEmail"]
    asked = [f'Did you, "{name}",\nin the last year?' for name in NAMES]
    wording = ["Start Date", "Response Type", "IP Address", "Recorded Date", "Response ID", "Email"]
    ids = [json.dumps({"ImportId": name}) for name in own + NAMES]
    rows = [[WHEN, preview, "", WHEN, "R_trial", "", *[yes] * 4]] * 3
    rows += [
        [WHEN, normal, MARKER, WHEN, f"R_{n}", MARKER, *row]
        for n, row in enumerate(answers(no, yes))
    ]
    return [own + NAMES, wording + asked, ids, *rows]


QUALTRICS_NOTES = {"header_rows", "identity_columns", "preview_rows"}


def qualtrics():
    content = delimited(qualtrics_rows(2, 1, 0, 1))
    return Saved(content, "csv", "qualtrics", QUALTRICS_NOTES, coding=ONE_IS_YES)


def qualtrics_zipped():
    content = zipped({"survey.csv": qualtrics().content, "__MACOSX/._survey.csv": "\0"})
    return Saved(content, "csv", "qualtrics", QUALTRICS_NOTES, coding=ONE_IS_YES)


def qualtrics_tsv():
    text = delimited(qualtrics_rows("No", "Yes", "IP Address", "Survey Preview"), delimiter="\t")
    return Saved(text.encode("utf-16"), "tsv", "qualtrics", QUALTRICS_NOTES)


def qualtrics_xlsx():
    names, wording, _, *rows = qualtrics_rows("No", "Yes", "IP Address", "Survey Test")
    return Saved(workbook(Sheet0=[names, wording, *rows]), "xlsx", "qualtrics", QUALTRICS_NOTES)


def qualtrics_sav():
    names, _, _, *rows = qualtrics_rows(2, 1, 0, 1)
    labels = {name: {1: "Yes", 2: "No"} for name in NAMES}
    columns = dict(zip(names, zip(*rows, strict=True), strict=True))
    content = statistical("sav", columns, variable_value_labels=labels)
    return Saved(content, "sav", "qualtrics", QUALTRICS_NOTES - {"header_rows"})


def qualtrics_legacy():
    own = "ResponseID ResponseSet Name ExternalDataReference EmailAddress IPAddress Status"
    own = [*own.split(), "StartDate", "EndDate", "Finished"]
    rows = [[f"V{n + 1}" for n in range(10)] + NAMES, own + [f"Did you {n}?" for n in NAMES]]
    rows += [["R_trial", "Default", "", "", "", "", 1, WHEN, WHEN, 1, 1, 1, 1, 1]]
    rows += [["R_1", "Default", *[MARKER] * 4, 0, WHEN, WHEN, 1, *row] for row in answers(2, 1)]
    content = "\ufeff" + delimited([[*row, ""] for row in rows])
    return Saved(content, "csv", "qualtrics", QUALTRICS_NOTES, coding=ONE_IS_YES)


def limesurvey():
    rows = [["id", "submitdate", "lastpage", "startlanguage", "token", "ipaddr", *NAMES]]
    rows += [[n, WHEN, 1, "nl", MARKER, MARKER, *row] for n, row in enumerate(answers("N", "Y"))]
    content = "\ufeff" + delimited(rows, delimiter=";", quoting=csv.QUOTE_ALL) + "\n"
    return Saved(content, "csv", "limesurvey", {"identity_columns"})


def limesurvey_json():
    own = {"submitdate": WHEN, "lastpage": "1", "ipaddr": MARKER}
    responses = [own | dict(zip(NAMES, row, strict=True)) for row in answers("AO02", "AO01")]
    coding = {"mapping": {"AO01": "yes", "AO02": "no"}}
    content = json.dumps({"responses": responses})
    return Saved(content, "json", "limesurvey", {"identity_columns"}, coding=coding)


def redcap():
    rows = [["record_id", "redcap_survey_identifier", *NAMES, "welfare_complete"]]
    rows += [[n, MARKER, *row, 2] for n, row in enumerate(answers())]
    return Saved(delimited(rows), "csv", "redcap", {"identity_columns"})


def redcap_labels():
    rows = [["Record ID", "A", "B", "Complete?", "C", "D", "Complete?"]]
    rows += [
        [n, *row[:2], "Complete", *row[2:], "Complete"]
        for n, row in enumerate(answers("No", "Yes"))
    ]
    return Saved(delimited(rows), "csv", "redcap", {"repeated_names"})


def odk():
    questions = [f"welfare-{name}" for name in NAMES]
    rows = [["SubmissionDate", *questions, "KEY", "SubmitterName", "DeviceID", "ReviewState"]]
    rows += [[WHEN, *row, "uuid:1", MARKER, MARKER, ""] for row in answers("no", "yes")]
    rows[9][-1] = "hasIssues"
    rows.insert(5, [WHEN, *["yes"] * 4, "uuid:0", MARKER, MARKER, "rejected"])
    return Saved(delimited(rows), "csv", "odk", {"identity_columns", "rejected_rows"}, questions)


def kobo():
    questions = [f"welfare/{name}" for name in NAMES]
    rows = [["start", *questions, "_id", "_uuid", "_validation_status", "_submitted_by"]]
    rows += [["#date", "#indicator+a", *[""] * 7]]
    rows += [[WHEN, *row, n, "u", "", MARKER] for n, row in enumerate(answers("Nee", "Ja"))]
    rows += [[WHEN, *["Ja"] * 4, 0, "u", "Not Approved", MARKER]]
    notes = {"header_rows", "identity_columns", "rejected_rows"}
    coding = {"mapping": {"ja": "yes", "nee": "no"}}
    return Saved(delimited(rows, delimiter=";"), "csv", "kobo", notes, questions, coding)


def kobo_json():
    questions = [f"welfare/{name}" for name in NAMES]
    own = {"_id": 1, "_uuid": "u", "_geolocation": [MARKER, 5.1], "_validation_status": {}}
    results = [own | dict(zip(questions, row, strict=True)) for row in answers("no", "yes")]
    results += [results[0] | {"_validation_status": {"uid": "validation_status_not_approved"}}]
    content = json.dumps({"count": len(results), "next": None, "results": results})
    return Saved(content, "json", "kobo", {"identity_columns", "rejected_rows"}, questions)


def surveymonkey():
    rows = [["Respondent ID", "Collector ID", "IP Address", "Café work?", "Did you", "", ""]]
    rows += [["", "", "", "Response", "B", "C", "D"]]
    rows += [[n, 7, MARKER, *row] for n, row in enumerate(answers("No", "Yes"))]
    questions = ["Café work?", "Did you - B", "Did you - C", "Did you - D"]
    notes = {"header_rows", "identity_columns"}
    return Saved(delimited(rows).encode("cp1252"), "csv", "surveymonkey", notes, questions)


def google_forms():
    questions = [f"Throw the dice. Did you {name}, ever?" for name in NAMES]
    rows = [["Timestamp", "Email Address", *questions]]
    rows += [["2002/03/04 10:15:00 AM CET", MARKER, *row] for row in answers("No", "Yes")]
    content = delimited(rows, quoting=csv.QUOTE_ALL).rstrip()
    return Saved(content, "csv", "google_forms", {"identity_columns"}, questions)


def plain_csv():
    return Saved(delimited([NAMES, *answers()]))


def xlsx():
    return Saved(workbook(Data=[NAMES, *answers(False, True)]), "xlsx")


def sav():
    labels = {name: {1: "No", 2: "Yes", 9: "Refused"} for name in NAMES}
    columns = by_column(answers(1, 2))
    return Saved(statistical("sav", columns, variable_value_labels=labels, compress=True), "sav")


def dta():
    labels = {name: {0: "yes", 1: "no"} for name in NAMES}
    return Saved(statistical("dta", by_column(answers(1, 0)), variable_value_labels=labels), "dta")


def json_records():
    return Saved(json.dumps([dict(zip(NAMES, row, strict=True)) for row in answers()]), "json")


def json_columns():
    return Saved(json.dumps(by_column(answers(False, True))), "json")


BY_PROFILE = {"profile_column": "profile", "count_column": "count"}


def profiles_csv():
    return Saved(delimited([["profile", "count"], *COUNTS.items()]), fields=BY_PROFILE)


def profiles_xlsx():
    rows = [[int(profile), count] for profile, count in COUNTS.items()]
    content = workbook(Counts=[["Table 1"], [], ["profile", "count"], *rows, ["Total", 1760]])
    return Saved(content, "xlsx", notes={"title_rows", "footer_rows"}, fields=BY_PROFILE)


def profiles_json():
    return Saved(json.dumps(COUNTS), "json", fields=BY_PROFILE)


def frequencies_csv():
    rows = [[*NAMES, "n"], *([*profile, count] for profile, count in COUNTS.items())]
    # 31 people gave the profile 0111, and the answers' missing code must not drop them.
    return Saved(delimited(rows), coding={"missing": [31]}, fields={"count_column": "n"})


EXPORTS = [
    *(qualtrics, qualtrics_zipped, qualtrics_tsv, qualtrics_xlsx, qualtrics_sav, qualtrics_legacy),
    *(limesurvey, limesurvey_json, redcap, redcap_labels, odk, kobo, kobo_json),
    *(surveymonkey, google_forms, plain_csv, xlsx, sav, dta, json_records, json_columns),
    *(profiles_csv, profiles_xlsx, profiles_json, frequencies_csv),
]
