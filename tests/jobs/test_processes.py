import os
import sys
from contextlib import closing

import pytest

from veilstat.errors import FitError, InternalError
from veilstat.jobs.processes import CrashError, Processes


def unwatched(running):
    pass


@pytest.fixture(scope="module")
def processes():
    with closing(Processes(memory_mb=600)) as started:
        yield started


def test_a_process_is_used_again_and_replaced_when_it_dies(processes):
    first = processes.call(unwatched, os.getpid)
    assert processes.call(unwatched, os.getpid) == first != os.getpid()
    with pytest.raises(CrashError):
        processes.call(unwatched, os._exit, 1)
    assert processes.call(unwatched, os.getpid) != first


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_work_past_the_memory_cap_fails_clearly(processes):
    with pytest.raises(FitError, match="more than the 600 MB"):
        processes.call(unwatched, bytearray, 10**9)
    assert len(processes.call(unwatched, bytes, 10**7)) == 10**7


def test_a_fault_is_passed_on_without_its_message(processes):
    with pytest.raises(InternalError) as raised:
        processes.call(unwatched, float, "an answer")
    assert "ValueError" in str(raised.value)
    assert "an answer" not in raised.value.problem().model_dump_json()
