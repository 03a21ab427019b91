"""A pytest plugin that starts the slowest files first, so that neither of two workers ends on one alone."""

SLOWEST = ["test_cluster", "test_tune", "test_services", "test_zero", "test_workers", "test_serving", "test_contract"]


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: [*SLOWEST, item.path.stem].index(item.path.stem))
