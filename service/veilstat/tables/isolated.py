"""Reading a file for a Python caller, whose interpreter must outlive a damaged one.

The C library behind SPSS and Stata files can crash, so those are read by this module as a program.
The service has no need of it: it reads every file in a child process.
"""

import pickle
import subprocess
import sys

from veilstat.errors import InternalError, VeilstatError
from veilstat.tables.files import archive
from veilstat.tables.packed import PackedTable
from veilstat.tables.reading import is_statistical, read_table
from veilstat.tables.upload import Upload, cause_of_crash
from veilstat_schemas.datasets import ReadOptions


def read_safely(upload: Upload, options: ReadOptions) -> PackedTable:
    if not _may_crash(upload.content):
        return read_table(upload, options)
    # Not multiprocessing, which would run the caller's script again. -P keeps out their folder.
    reader = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=pickle.dumps((upload, options)),
        capture_output=True,
    )
    if reader.returncode == 1:
        raise InternalError("veilstat failed in the process that reads SPSS and Stata files.")
    if reader.returncode:
        raise cause_of_crash(reader.returncode)
    answer: PackedTable | VeilstatError = pickle.loads(reader.stdout)
    if isinstance(answer, VeilstatError):
        raise answer
    return answer


def _may_crash(content: bytes) -> bool:
    if archive.is_archive(content):
        return not archive.is_workbook(archive.open_archive(content))
    return is_statistical(content)


if __name__ == "__main__":
    try:
        pickle.dump(read_table(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
    except VeilstatError as error:
        pickle.dump(error, sys.stdout.buffer)
