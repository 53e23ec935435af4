"""Telling a job's owner that it has ended, by Standard Webhooks. The job's row is the outbox."""

import ipaddress
import json
import threading
from collections import Counter
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

import sqlalchemy as sa

from veilstat.errors import InputError
from veilstat.logs import log
from veilstat.settings import Settings
from veilstat.store.database import Database, Row
from veilstat.store.ids import now
from veilstat.store.jobs import CALLBACKS
from veilstat.store.schema import jobs, workspaces

_TRIES = 9
_AT_ONCE = 16
_FINAL = ("internal_address", "http_410")
"""By Standard Webhooks, a 410 says that the receiver wants no more."""


def check_callback(url: str, settings: Settings) -> None:
    """Refuse at submission what is plainly internal. A name is judged when it is resolved."""
    from requests_hardened.ip_filter import InvalidIPAddress, get_ip_address

    if _may_be_internal(url, settings):
        return
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
        get_ip_address(str(address), 0, allow_loopback=False)
    except InvalidIPAddress:
        raise InputError(
            "internal_callback",
            "The callback's address is internal.",
            "Use a public one, or ask the operator to list its host in "
            "VEILSTAT_CALLBACK_INTERNAL_HOSTS.",
            "/callback_url",
        ) from None
    except (ValueError, OSError):
        return


def _may_be_internal(url: str, settings: Settings) -> bool:
    hosts = settings.callback_internal_hosts.lower().replace(",", " ").split()
    return urlsplit(url).hostname in hosts


class Callbacks:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._settings = settings
        self._sending: dict[str, str] = {}
        """The workspace of each job whose callback is under way."""

    def send_due(self) -> None:
        """Each workspace has its own share of threads, so a slow receiver holds up no other."""
        sending = dict(self._sending)
        busy = Counter(sending.values())
        due = (
            sa.select(
                *jobs.c["id", "workspace_id", "kind", "status", "finished_at"],
                *jobs.c["callback_url", "callback_tries"],
                workspaces.c.callback_secret,
            )
            .join(workspaces)
            .where(
                jobs.c.callback_due <= now(),
                jobs.c.id.not_in(list(sending)),
                jobs.c.workspace_id.not_in([w for w, count in busy.items() if count >= _AT_ONCE]),
            )
            .order_by(jobs.c.callback_due)
            .limit(_AT_ONCE)
        )
        for job in self._database.rows(due):
            if busy[job.workspace_id] < _AT_ONCE and self._claim(job):
                busy[job.workspace_id] += 1
                self._sending[job.id] = job.workspace_id
                threading.Thread(target=self._try, args=[job], daemon=True).start()

    def _claim(self, job: Row) -> bool:
        """This books the next try too, in case the worker dies in the middle of this one."""
        lease = now() + timedelta(seconds=2 * self._settings.callback_timeout_seconds)
        return self._update(job, 0, callback_tries=job.callback_tries + 1, callback_due=lease)

    def _try(self, job: Row) -> None:
        try:
            outcome = self._post(job)
            log.info("callback", job=job.id, outcome=outcome)
            if outcome == "delivered":
                self._update(job, 1, callback="delivered", callback_due=None)
            elif outcome in _FINAL or job.callback_tries + 1 >= _TRIES:
                self._update(job, 1, callback="failed", callback_due=None)
            else:
                pause = self._settings.callback_retry_seconds * 4**job.callback_tries
                self._update(job, 1, callback_due=now() + timedelta(seconds=pause))
        except Exception:
            log.exception("callback_failed", job=job.id)
        finally:
            del self._sending[job.id]
            self._database.signals.deliver([CALLBACKS])

    def _post(self, job: Row) -> str:
        from standardwebhooks import Webhook

        from veilstat.jobs.delivery import post

        sent_at = now()
        body = json.dumps(
            {
                "type": f"job.{job.status}",
                "timestamp": job.finished_at.isoformat(),
                "data": {"id": job.id, "kind": job.kind, "status": job.status},
            }
        )
        headers = {
            "content-type": "application/json",
            "webhook-id": job.id,
            "webhook-timestamp": str(int(sent_at.timestamp())),
            "webhook-signature": Webhook(job.callback_secret).sign(job.id, sent_at, body),
        }
        return post(
            job.callback_url,
            body,
            headers,
            self._settings.callback_timeout_seconds,
            _may_be_internal(job.callback_url, self._settings),
        )

    def _update(self, job: Row, claimed: int, **values: Any) -> bool:
        unchanged = jobs.update().filter_by(id=job.id, callback_tries=job.callback_tries + claimed)
        with self._database.write() as connection:
            return bool(connection.execute(unchanged.values(**values)).rowcount)
