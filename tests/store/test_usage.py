import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from veilstat.errors import RateLimitError
from veilstat.store.usage import Quotas


def test_requests_that_come_together_share_one_sum_and_are_all_counted():
    sums, admitted = [], []

    def slow_sum(query, workspace):
        sums.append(workspace)
        time.sleep(0.05)
        return [(0, len(admitted))]

    def admit(number):
        quotas.admit("team", 0, new_jobs=1)
        admitted.append(number)

    limits = SimpleNamespace(max_stored_mb=1, max_unfinished_jobs=7)
    quotas = Quotas(SimpleNamespace(rows=slow_sum), limits)
    with ThreadPoolExecutor(8) as threads:
        tries = [threads.submit(admit, number) for number in range(8)]
    assert [type(each.exception()) for each in tries if each.exception()] == [RateLimitError]
    # The second is made because nothing is refused on a carried sum.
    assert len(sums) == 2
