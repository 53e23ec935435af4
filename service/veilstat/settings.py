"""What an operator can set, each as an environment variable such as VEILSTAT_DATABASE_URL."""

import os
from typing import Literal
from urllib.parse import quote

from platformdirs import user_data_path
from pydantic import Field, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

_CORES = os.cpu_count() or 1


def _database_in_data_folder() -> str:
    folder = user_data_path("veilstat", appauthor=False)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return f"sqlite:///{quote(str(folder / 'veilstat.db'))}"


class Settings(BaseSettings):
    """docs/operating.md explains each."""

    model_config = SettingsConfigDict(
        env_prefix="VEILSTAT_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    database_url: str = Field(default_factory=_database_in_data_folder, repr=False)
    api_key: SecretStr | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    short_fits: PositiveInt = min(_CORES + 1, 8)
    long_fits: PositiveInt = max(min(_CORES - 1, 8), 1)
    fit_memory_mb: PositiveInt = 4096
    job_timeout_seconds: PositiveFloat = 3600
    drain_seconds: PositiveFloat = 25
    worker_timeout_seconds: PositiveFloat = 15

    requests_per_second: PositiveFloat = 1000
    request_timeout_seconds: PositiveFloat = 20
    body_memory_mb: PositiveInt = 1024
    max_unfinished_jobs: PositiveInt = 10_000
    max_stored_mb: PositiveInt = 20_000
    retention_days: PositiveFloat | None = None

    callback_internal_hosts: str = ""
    callback_timeout_seconds: PositiveFloat = 15
    callback_retry_seconds: PositiveFloat = 5
