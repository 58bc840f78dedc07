from oxcart.dask.placement import place


def with_threads(**threads):
    return {name: {"threads": count} for name, count in threads.items()}


def test_columns_follow_threads():
    assert place(range(8), with_threads(a=1, b=3), {}) == {"a": [2, 6], "b": [0, 1, 3, 4, 5, 7]}


def test_lost_columns_are_shared_among_the_survivors():
    assert place([2, 5], with_threads(a=1, b=1), {"a": 2, "b": 2}) == {"a": [2], "b": [5]}


def test_a_new_worker_takes_the_lost_columns():
    assert place([2, 5], with_threads(a=1, new=1), {"a": 3}) == {"new": [2, 5]}
