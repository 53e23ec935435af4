"""Alembic's entry point. The caller passes an open transaction, and the models to compare with."""

from alembic import context

given = context.config.attributes
context.configure(
    connection=given["connection"],
    target_metadata=given.get("metadata"),
    transactional_ddl=True,
    # The queue's tables share a SQLite file with ours, and DBOS migrates them itself.
    include_object=lambda item, name, kind, reflected, ours: (
        not (kind == "table" and reflected and ours is None)
    ),
)
context.run_migrations()
