"""The ASGI application."""

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from veilstat.jobs.service import Service
from veilstat_api.auth import RateLimit
from veilstat_api.bodies import BodyMemory
from veilstat_api.observing import Observed
from veilstat_api.openapi import PROBLEMS, describe_lazily
from veilstat_api.problems import answer_with_problems
from veilstat_api.routes import (
    analyses,
    browser,
    datasets,
    designs,
    docs,
    examples,
    feeds,
    files,
    jobs,
    operations,
    sign_ins,
)
from veilstat_api.threads import make_shares
from veilstat_schemas.version import __version__

_DESCRIPTION = """\
Randomized-response models and multiple imputation for sensitive survey questions.

Each analysis is a job, and its example runs as it stands: set the
`prefer` header to `wait=30` to get the result in the same answer.
"""


def create_app(service: Service) -> FastAPI:
    app: FastAPI = FastAPIOffline(
        title="veilstat",
        version=__version__,
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        responses=PROBLEMS,
        generate_unique_id_function=lambda route: route.name,
        # Traces would record URLs, which may hold a feed's token.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service = service
    app.state.shares = make_shares(service.settings)
    app.state.body_memory = BodyMemory(service.settings.body_memory_mb * 2**20)
    app.state.rate_limit = RateLimit(service.settings.requests_per_second)
    resources = analyses, jobs, files, datasets, feeds, designs, examples, sign_ins, operations
    for resource in (*resources, docs, browser):
        app.include_router(resource.router)
    answer_with_problems(app)
    describe_lazily(app)
    app.add_middleware(Observed)
    return app
