import pytest
from scanned import Scanned


@pytest.fixture(autouse=True)
def also_in_buckets(monkeypatch):
    monkeypatch.setattr(Scanned, "tests_buckets", True)
