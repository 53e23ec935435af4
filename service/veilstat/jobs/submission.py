"""Accepting jobs: their rows and their places in the queue are written in one transaction."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from veilstat.errors import InputError
from veilstat.jobs.callbacks import check_callback
from veilstat.jobs.preparation import Prepared, located
from veilstat.jobs.service import Service
from veilstat.jobs.sources import Source, Sources
from veilstat.jobs.tickets import issue_tickets
from veilstat.store.database import Database
from veilstat.store.datasets import dataset_not_found
from veilstat.store.ids import digest, now
from veilstat.store.jobs import draws_erased, job_not_found, read_job, succeeded
from veilstat.store.schema import job_columns, job_datasets, job_titles, jobs
from veilstat.store.searching import searchable


@dataclass(frozen=True)
class Submission:
    workspace: str
    request_id: str
    requests: Sequence[Prepared]
    datasets: Mapping[str, Source]
    """Those of the requests' datasets that exist. A batch's jobs see a feed at one moment."""
    ids: list[str]
    """For the jobs, if they are new."""
    parent_id: str | None = None
    idempotency_key: str | None = None
    fingerprint: str | None = None

    def key(self, place: int) -> str | None:
        return self.idempotency_key and digest(f"{place} {self.idempotency_key}")


def submit(service: Service, submission: Submission) -> list[str]:
    """The ids of the new jobs, or of those that an earlier call with the same key made."""
    for _ in range(2):
        # A twin of this call, or a dataset's deletion, may get in between.
        with suppress(sa.exc.IntegrityError):
            return _earlier(service.database, submission) or _accept(service, submission)
    raise dataset_not_found()


def check(service: Service, submission: Submission) -> list[Sources]:
    """Raises what `submit` would, and writes nothing. Gives what each new job would read."""
    if _earlier(service.database, submission):
        return []
    checked = _admit(service, submission)
    service.database.check_room(list(map(_size, submission.requests, checked)))
    return checked


def _earlier(database: Database, submission: Submission) -> list[str]:
    if submission.idempotency_key is None:
        return []
    keys = [submission.key(place) for place in range(len(submission.requests))]
    found = database.rows(
        sa.select(*jobs.c["id", "idempotency_key", "fingerprint"]).where(
            jobs.c.workspace_id == submission.workspace, jobs.c.idempotency_key.in_(keys)
        )
    )
    if any(job.fingerprint != submission.fingerprint for job in found):
        raise InputError(
            "idempotency_key_reused",
            "This key was used for a different request.",
            "Use a new key for each new request.",
            "Idempotency-Key",
        )
    ids = {job.idempotency_key: job.id for job in found}
    return [ids[key] for key in keys if key in ids]


def _admit(service: Service, submission: Submission) -> list[Sources]:
    checked = []
    for prepared in submission.requests:
        try:
            checked.append(_check(service, submission, prepared))
        except InputError as error:
            raise located(error, prepared.at) from None
    sizes = list(map(_size, submission.requests, checked))
    service.quotas.admit(submission.workspace, sum(sizes), len(sizes))
    return checked


def _accept(service: Service, submission: Submission) -> list[str]:
    rows, titles, columns, links = [], [], [], []
    for place, sources in enumerate(_admit(service, submission)):
        row = _row(submission, place, sources)
        rows.append(row)
        titles.append({"job_id": row["id"]} | _title(submission.requests[place]))
        columns += [
            {"job_id": row["id"], "position": position, "content": content}
            for position, content in enumerate(sources.own_columns)
        ]
        links += [{"job_id": row["id"], "dataset_id": dataset} for dataset in sources.datasets]
    tables = {jobs: rows, job_titles: titles, job_columns: columns, job_datasets: links}
    with service.database.write(adding=[row["bytes"] for row in rows]) as connection:
        issue_tickets(connection, service.queue, submission.workspace, rows)
        for table, values in tables.items():
            if values:
                connection.execute(table.insert(), values)
    return submission.ids


def _check(service: Service, submission: Submission, prepared: Prepared) -> Sources:
    if prepared.request.callback_url:
        check_callback(str(prepared.request.callback_url), service.settings)
    sources = Sources(since=now())
    if submission.parent_id is not None:
        _add_parent(service.database, submission, prepared, sources)
    for source in prepared.request.inputs():
        if source.data.columns is not None:
            sources.add_own(source.pointer, *prepared.inline[source.pointer])
            continue
        found = []
        for pointer, dataset_id in source.datasets().items():
            if dataset_id is None or dataset_id not in submission.datasets:
                raise dataset_not_found(f"{prepared.at}{pointer}/dataset_id")
            found.append(submission.datasets[dataset_id])
        sources.add(source, found)
    return sources


def _add_parent(
    database: Database, submission: Submission, prepared: Prepared, sources: Sources
) -> None:
    parent = read_job(database, submission.workspace, submission.parent_id or "", whole=False)
    if parent.kind != prepared.kind.parent:
        raise job_not_found(f"{prepared.kind.parent}")
    if succeeded(parent).erased:
        raise draws_erased()
    sources.rows, sources.parent_bytes = parent.data_rows, parent.bytes
    # Erasing the parent's data then stops this job too.
    links = database.rows(sa.select(job_datasets.c.dataset_id).filter_by(job_id=parent.id))
    sources.datasets.update(link.dataset_id for link in links)


def _size(prepared: Prepared, sources: Sources) -> int:
    return len(prepared.text) + sum(map(len, sources.own_columns))


def _title(prepared: Prepared) -> dict[str, str | None]:
    """A title of our making ends with the name of the request's first dataset."""
    request = prepared.request
    is_own = prepared.title == (request.title or "").strip()
    named = None if is_own else next(iter(request.datasets().values()), None)
    return {"dataset_id": named, **searchable(prepared.title)}


def _row(submission: Submission, place: int, sources: Sources) -> dict[str, Any]:
    prepared = submission.requests[place]
    request = prepared.request
    short_lane = "batch" if len(submission.requests) > 1 else "short"
    return {
        "id": submission.ids[place],
        "workspace_id": submission.workspace,
        "kind": prepared.kind.name,
        "status": "queued",
        "progress": 0,
        "lane": "long" if request.is_long(sources.rows) else short_lane,
        "attempt": 0,
        "crashes": 0,
        "created_at": now(),
        "data_since": sources.since,
        "data_rows": sources.rows,
        "timeout_seconds": request.timeout_seconds,
        "parent_id": submission.parent_id,
        "request_id": submission.request_id,
        "idempotency_key": submission.key(place),
        "fingerprint": submission.fingerprint,
        "callback": "pending" if request.callback_url else None,
        "callback_url": request.callback_url and str(request.callback_url),
        "callback_tries": 0,
        "erased": False,
        "bytes": _size(prepared, sources),
        "sources": json.dumps(sources.located),
        "request": prepared.text,
    }
