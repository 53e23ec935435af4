"""The tables. A change here needs a migration, and a test holds the two together.

JSON is kept as text, because it is served as it was stored and never queried.
"""

from datetime import UTC, datetime

import sqlalchemy as sa


class Moment(sa.TypeDecorator[datetime]):
    """A time in UTC, which SQLite would otherwise hand back without its zone."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


def _belongs_to(owner: str, primary_key: bool = False) -> sa.Column[str]:
    return sa.Column(
        f"{owner}_id",
        sa.Text,
        sa.ForeignKey(f"{owner}s.id", ondelete="CASCADE"),
        nullable=False,
        primary_key=primary_key,
    )


workspaces = sa.Table(
    "workspaces",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("callback_secret", sa.Text, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("revoked_at", Moment),
)

api_keys = sa.Table(
    "api_keys",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    _belongs_to("workspace"),
    sa.Column("digest", sa.Text, nullable=False, unique=True),
    sa.Column("label", sa.Text, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("revoked_at", Moment),
)

sign_ins = sa.Table(
    "sign_ins",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    _belongs_to("api_key"),
    # A code is traded once for a token, and opens nothing by itself.
    sa.Column("is_code", sa.Boolean, nullable=False),
    sa.Column("expires_at", Moment, nullable=False),
    sa.Index(None, "expires_at"),
)

datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    _belongs_to("workspace"),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("bytes", sa.BigInteger, nullable=False),
    # Null for a feed, which is described from its rows when it is read.
    sa.Column("description", sa.Text),
    sa.Index(None, "workspace_id", "id"),
)

# Names and titles have tables of their own. As added columns they would follow the long texts,
# which SQLite would then read through for each row of a search.
dataset_names = sa.Table(
    "dataset_names",
    metadata,
    _belongs_to("dataset", primary_key=True),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("folded", sa.Text, nullable=False),
)

dataset_columns = sa.Table(
    "dataset_columns",
    metadata,
    _belongs_to("dataset", primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

feeds = sa.Table(
    "feeds",
    metadata,
    _belongs_to("dataset", primary_key=True),
    sa.Column("token_digest", sa.Text, unique=True),
    sa.Column("mapping", sa.Text, nullable=False),
)

feed_rows = sa.Table(
    "feed_rows",
    metadata,
    _belongs_to("dataset", primary_key=True),
    # A response id leads back to a person on the platform, so only its hash is kept.
    sa.Column("response_digest", sa.Text, primary_key=True),
    sa.Column("received_at", Moment, nullable=False),
    sa.Column("cells", sa.Text, nullable=False),
)

# Literals, because neither database uses a partial index for a condition with parameters.
UNFINISHED = sa.text("finished_at IS NULL")
QUEUED = sa.text("status = 'queued'")

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    _belongs_to("workspace"),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("progress", sa.Float, nullable=False),
    sa.Column("lane", sa.Text, nullable=False),
    # The queue's entry for this job and for those that run with it. Null asks for a new one.
    sa.Column("ticket", sa.Text),
    # Raised at each start. Every later write names it, which shuts out a stale worker.
    sa.Column("attempt", sa.Integer, nullable=False),
    # Attempts that ended in the death of their process or worker.
    sa.Column("crashes", sa.Integer, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("started_at", Moment),
    sa.Column("finished_at", Moment),
    # When the oldest of its respondent data arrived, which the retention period counts from.
    sa.Column("data_since", Moment, nullable=False),
    sa.Column("data_rows", sa.Integer, nullable=False),
    sa.Column("timeout_seconds", sa.Float),
    sa.Column("parent_id", sa.Text),
    sa.Column("request_id", sa.Text, nullable=False),
    sa.Column("idempotency_key", sa.Text),
    sa.Column("fingerprint", sa.Text),
    sa.Column("callback", sa.Text),
    sa.Column("callback_url", sa.Text),
    sa.Column("callback_due", Moment),
    sa.Column("callback_tries", sa.Integer, nullable=False),
    sa.Column("erased", sa.Boolean, nullable=False),
    sa.Column("bytes", sa.BigInteger, nullable=False),
    # The long texts come last, so that SQLite lists jobs without reading them.
    sa.Column("error", sa.Text),
    sa.Column("sources", sa.Text, nullable=False),
    sa.Column("request", sa.Text, nullable=False),
    sa.Column("result", sa.Text),
    # Its ticket's place in its lane: see jobs/tickets.py. It is read through its indexes.
    sa.Column("turn", sa.Integer),
    sa.UniqueConstraint("workspace_id", "idempotency_key"),
    sa.Index(None, "workspace_id", "id"),
    sa.Index(None, "workspace_id", "kind", "id"),
    sa.Index(None, "workspace_id", "status", "id"),
    sa.Index(None, "workspace_id", "bytes"),
    sa.Index(None, "ticket", sqlite_where=UNFINISHED, postgresql_where=UNFINISHED),
    sa.Index(None, "lane", "turn", sqlite_where=QUEUED, postgresql_where=QUEUED),
    sa.Index(None, "workspace_id", "lane", "turn", sqlite_where=QUEUED, postgresql_where=QUEUED),
    sa.Index(None, "callback_due"),
)

job_titles = sa.Table(
    "job_titles",
    metadata,
    _belongs_to("job", primary_key=True),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("folded", sa.Text, nullable=False),
    # The dataset whose name ends the title. The name is not copied, so it goes with the dataset.
    sa.Column("dataset_id", sa.Text),
)

job_datasets = sa.Table(
    "job_datasets",
    metadata,
    _belongs_to("dataset", primary_key=True),
    _belongs_to("job", primary_key=True),
    sa.Index(None, "job_id"),
)

# Columns that came with a request, or a feed's as they were at submission. Gone when it ends.
job_columns = sa.Table(
    "job_columns",
    metadata,
    _belongs_to("job", primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

# Row-level output, such as an imputation's draws.
job_parts = sa.Table(
    "job_parts",
    metadata,
    _belongs_to("job", primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("host", sa.Text, nullable=False),
    sa.Column("pid", sa.Integer, nullable=False),
    # Seconds since 1970 on the database's clock, the only one that all workers share.
    sa.Column("seen_at", sa.Float, nullable=False),
)
