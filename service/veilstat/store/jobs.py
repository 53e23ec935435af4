"""Jobs as their owner sees them: read, list, cancel and delete."""

from collections.abc import Iterator, Mapping, Sequence

import sqlalchemy as sa

from veilstat.errors import ConflictError, GoneError, NotFoundError, VeilstatError
from veilstat.store.database import Database, Row, announce
from veilstat.store.ids import as_id, now
from veilstat.store.paging import read_page
from veilstat.store.schema import (
    UNFINISHED,
    Moment,
    dataset_names,
    job_columns,
    job_parts,
    job_titles,
    jobs,
)
from veilstat.store.searching import matches
from veilstat_schemas.analysis import MAX_TITLE
from veilstat_schemas.jobs import JobSummary, Status

CALLBACKS = "callbacks"
"""Announced when a callback falls due. The end of a job is announced under its id."""


def _title(form: str) -> sa.ColumnElement[str]:
    """A job that an earlier release accepts during a rolling upgrade has only its kind."""
    own = sa.func.coalesce(job_titles.c[form], jobs.c.kind)
    return own + sa.func.coalesce(", in " + dataset_names.c[form], "")


_SUMMARY = sa.select(
    *(jobs.c[name] for name in JobSummary.model_fields if name != "title"),
    sa.func.substr(_title("text"), 1, MAX_TITLE).label("title"),
).select_from(
    jobs.outerjoin(job_titles).outerjoin(
        dataset_names, dataset_names.c.dataset_id == job_titles.c.dataset_id
    )
)
_OWNED = (
    jobs.c.workspace_id == sa.bindparam("workspace"),
    jobs.c.id.in_(sa.bindparam("ids", expanding=True)),
)
_WHOLE = _SUMMARY.add_columns(*jobs.c["erased", "request", "result"]).where(*_OWNED)
_SUMMARIES = _SUMMARY.add_columns(*jobs.c["erased", "data_rows", "bytes"]).where(*_OWNED)


def draws_erased() -> GoneError:
    return GoneError(
        "draws_erased",
        "The row-level draws were erased, with their job or the data that they were made from.",
        "Upload the data and run the imputation again. The same seed gives the same draws.",
    )


def job_not_found(what: str = "job") -> NotFoundError:
    return NotFoundError("job_not_found", f"No {what} has that id.", "See GET /v1/jobs.")


def read_jobs(
    database: Database, workspace: str, ids: Sequence[str], whole: bool = True
) -> list[Row]:
    """Those of the jobs that exist, in the order given; with request and result if `whole`."""
    query = _WHOLE if whole else _SUMMARIES
    rows = database.rows(query, workspace=workspace, ids=[as_id(id_) for id_ in ids])
    found = {row.id: row for row in rows}
    return [found[id_] for id_ in ids if id_ in found]


def read_job(database: Database, workspace: str, job_id: str, whole: bool = True) -> Row:
    for job in read_jobs(database, workspace, [job_id], whole):
        return job
    raise job_not_found()


def succeeded(job: Row) -> Row:
    """The job, if it has a result."""
    if job.status != "succeeded":
        raise ConflictError(
            "no_result",
            f"The job has no result: its status is {job.status}.",
            "Wait until it has succeeded, or see its `error` and submit it again.",
        )
    return job


def list_jobs(
    database: Database,
    workspace: str,
    kind: str | None,
    status: Status | None,
    search: str,
    cursor: str | None,
    limit: int,
) -> tuple[list[Row], str | None]:
    filters = {"workspace_id": workspace, "kind": kind, "status": status}
    query = _SUMMARY.where(*(jobs.c[k] == v for k, v in filters.items() if v is not None))
    if search:
        query = query.where(matches(_title("folded"), search))
    return read_page(database, query, cursor, limit)


def count_unfinished(database: Database) -> dict[tuple[str, str], int]:
    """By lane and status, over all workspaces."""
    groups = jobs.c["lane", "status"]
    query = sa.select(*groups, sa.func.count()).where(UNFINISHED).group_by(*groups)
    return {(lane, status): count for lane, status, count in database.rows(query)}


def cancel_job(database: Database, workspace: str, job_id: str) -> None:
    """Its worker notices at the next progress report, and kills the fit."""
    with database.write() as connection:
        end_jobs(connection, one_job(workspace, job_id), "cancelled")


def end_jobs(
    connection: sa.Connection,
    which: sa.ColumnElement[bool],
    status: Status,
    error: VeilstatError | None = None,
) -> None:
    """End those of the jobs that are unfinished, whether or not a worker holds them."""
    ended = connection.execute(
        jobs.update()
        .where(which, UNFINISHED)
        .values(
            status=status,
            finished_at=now(),
            bytes=sa.func.length(jobs.c.request),
            error=error and error.problem().model_dump_json(),
            callback_due=sa.case((jobs.c.callback.is_not(None), sa.literal(now(), Moment))),
        )
        .returning(jobs.c.id)
    ).scalars()
    announce(connection, CALLBACKS, *ended)
    selected = sa.select(jobs.c.id).where(which)
    connection.execute(job_columns.delete().where(job_columns.c.job_id.in_(selected)))


def one_job(workspace: str, job_id: str) -> sa.ColumnElement[bool]:
    return sa.and_(jobs.c.workspace_id == workspace, jobs.c.id == as_id(job_id))


class StoredParts(Mapping[str, bytes]):
    """A job's row-level output, read a part at a time."""

    def __init__(self, database: Database, job_id: str) -> None:
        self._database = database
        self._of_job = job_parts.c.job_id == job_id

    def __getitem__(self, name: str) -> bytes:
        query = sa.select(job_parts.c.content).where(self._of_job, job_parts.c.name == name)
        if part := self._database.row(query):
            return bytes(part.content)
        raise KeyError(name) if len(self) else draws_erased()

    def __iter__(self) -> Iterator[str]:
        names = self._database.rows(sa.select(job_parts.c.name).where(self._of_job))
        return (part.name for part in names)

    def __len__(self) -> int:
        return sum(1 for _ in self)
