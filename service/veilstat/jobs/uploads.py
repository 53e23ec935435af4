"""Respondent data on its way in: files, and feeds as they stand at one moment."""

from datetime import datetime
from typing import TYPE_CHECKING

from veilstat.jobs.errands import run_errand
from veilstat.jobs.service import Service
from veilstat.store.datasets import create_dataset
from veilstat.store.feeds import read_responses
from veilstat.store.ids import now
from veilstat.tables.upload import Upload, cause_of_crash
from veilstat_schemas.datasets import Dataset, ReadOptions
from veilstat_schemas.feeds import FeedMapping

if TYPE_CHECKING:
    from veilstat.tables.packed import PackedTable


def store_file(
    service: Service, workspace: str, name: str, upload: Upload, options: ReadOptions
) -> Dataset:
    from veilstat.tables.reading import read_table

    packed = run_errand(service, read_table, upload, options, if_crashed=cause_of_crash)
    service.quotas.admit(workspace, sum(map(len, packed.columns.values())))
    return create_dataset(service.database, workspace, name, packed.description, packed.columns)


def snapshot_feed(
    service: Service, feed_id: str, mapping: FeedMapping
) -> tuple["PackedTable", datetime]:
    """The feed as it is now, and when the oldest response arrived."""
    from veilstat.tables.pushes import pack_responses

    responses = read_responses(service.database, feed_id)
    cells = [response.cells for response in responses]
    packed = run_errand(service, pack_responses, mapping, cells)
    return packed, responses[0].received_at if responses else now()
