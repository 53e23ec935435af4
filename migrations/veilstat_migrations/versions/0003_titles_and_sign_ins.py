"""Jobs' titles, datasets' names and sign-ins. The jobs that exist get a title."""

import json

import sqlalchemy as sa
from alembic import op

from veilstat.analyses.registry import KINDS
from veilstat.analyses.titles import title_of
from veilstat.store.searching import searchable

revision = "0003"
down_revision = "0002"

_JOBS_AT_ONCE = 200


def upgrade() -> None:
    titles = op.create_table(
        "job_titles",
        sa.Column("job_id", sa.Text(), _owner("jobs"), primary_key=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("folded", sa.Text(), nullable=False),
        sa.Column("dataset_id", sa.Text(), nullable=True),
    )
    op.create_table(
        "dataset_names",
        sa.Column("dataset_id", sa.Text(), _owner("datasets"), primary_key=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("folded", sa.Text(), nullable=False),
    )
    op.create_table(
        "sign_ins",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("api_key_id", sa.Text(), _owner("api_keys"), nullable=False),
        sa.Column("is_code", sa.Boolean(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_index("ix_sign_ins_expires_at", "sign_ins", ["expires_at"])
    _give_titles(titles)


def _owner(table: str) -> sa.ForeignKey:
    return sa.ForeignKey(f"{table}.id", ondelete="CASCADE")


def _give_titles(titles: sa.Table) -> None:
    connection, last = op.get_bind(), ""
    page = sa.text("SELECT id, kind, request FROM jobs WHERE id > :last ORDER BY id LIMIT :most")
    while jobs := connection.execute(page, {"last": last, "most": _JOBS_AT_ONCE}).all():
        rows = [
            {"job_id": job.id} | searchable(title_of(KINDS[job.kind], json.loads(job.request)))
            for job in jobs
        ]
        connection.execute(titles.insert(), rows)
        last = jobs[-1].id
