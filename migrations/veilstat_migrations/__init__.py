"""Alembic migrations, which own every table of veilstat."""
