from tests.client.stress import stress


def test_nothing_is_lost_duplicated_reordered_or_leaked_under_faults(local_service):
    counts, errors = stress(local_service, operations=1500, seed=1)
    assert counts["operations"] == 1500
    assert 0 < counts["raised"] < 300
    assert min(errors[code] for code in ("ThrottledException", "ServiceException", "ReplyLost")) > 10
