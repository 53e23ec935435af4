"""Zip archives: workbooks, and the wrapping that some platforms put round an export."""

import io
import zipfile
from pathlib import PurePosixPath

from veilstat.errors import TooLargeError, UnsupportedError
from veilstat.tables.files.raw import damage_reported
from veilstat.tables.names import counted

_DATA_SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx", ".sav", ".zsav", ".dta", ".json", ".ndjson"}
_ENCRYPTED = 1


def is_archive(content: bytes) -> bool:
    return content.startswith(b"PK\x03\x04")


def open_archive(content: bytes) -> zipfile.ZipFile:
    with damage_reported("workbook or zip archive"):
        return zipfile.ZipFile(io.BytesIO(content))


def is_workbook(archive: zipfile.ZipFile) -> bool:
    """Excel keeps the parts under xl/, but the format lets them be anywhere."""
    return any(PurePosixPath(name.lower()).name == "workbook.xml" for name in archive.namelist())


def check_members(members: list[zipfile.ZipInfo], max_bytes: int) -> None:
    """Refuse before anything is unpacked. zipfile reads no more than a member declares."""
    if sum(member.file_size for member in members) > max_bytes:
        raise TooLargeError(
            "unpacked_too_large",
            f"The file unpacks to more than {max_bytes:,} bytes.",
            "Export only the rows and columns that the analysis needs, as CSV.",
        )
    for member in members:
        # zipfile unpacks the other methods without a bound on each step.
        plain = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if member.flag_bits & _ENCRYPTED or not plain:
            raise UnsupportedError(
                "unsupported_format",
                "The zip archive has a password, or an unusual compression.",
                "Unpack it, and upload the data file.",
            )


def only_data_file(archive: zipfile.ZipFile, max_bytes: int) -> bytes:
    members = [
        member
        for member in archive.infolist()
        if PurePosixPath(member.filename.lower()).suffix in _DATA_SUFFIXES
        and not member.filename.startswith("__MACOSX/")
    ]
    if len(members) != 1:
        raise UnsupportedError(
            "unsupported_format",
            f"The file is a zip archive with {counted(len(members), 'data file')}, or a document "
            "such as .docx, .ods or .xlsb.",
            "Upload one table, saved as CSV or xlsx.",
        )
    check_members(members, max_bytes)
    with damage_reported("zip archive"), archive.open(members[0]) as member:
        return member.read(members[0].file_size + 1)
