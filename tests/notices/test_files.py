from tests.notices.catalogue import never_raised
from tests.tables import exports
from tests.tables.helpers import delimited, read, workbook
from veilstat.notices import files


def test_every_note_is_raised():
    tables = [
        read("Wave 2\n\na,a,n\n1,2,3\n\n4,5,6\na,a,n\n7,8,9\nSource: the ministry\n"),
        read("a;b\n1,234;1\n2,345;2\n", keep=["a"]),
        read(workbook(Notes=[["Read me"]], Data=[["a", "b"], [1, 2]])),
        read(exports.qualtrics().content),
        read(delimited(exports.qualtrics_rows(2, 1, 0, 8))),
        read(exports.odk().content),
    ]
    assert never_raised(files, [note for table in tables for note in table.description.notes]) == []
