"""Each queued job's turn, by which workspaces share a lane."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("turn", sa.Integer(), nullable=True))
    queued = sa.text("status = 'queued'")
    for columns in (["lane", "turn"], ["workspace_id", "lane", "turn"]):
        name = "_".join(["ix_jobs", *columns])
        op.create_index(name, "jobs", columns, sqlite_where=queued, postgresql_where=queued)
