from dataclasses import replace

import pytest

from compogen.data import load_dataset
from compogen.data.catalogue import PUBLISHED
from compogen.data.readers import stored_images
from tests.data.server import serving


@pytest.fixture(scope="session")
def dsprites():
    return load_dataset("dsprites")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache folder."""
    monkeypatch.setenv("COMPOGEN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def on_disk(cache, monkeypatch):
    """Small files take the path of large ones."""
    monkeypatch.setattr(stored_images, "IN_MEMORY_BYTES", 0)


@pytest.fixture
def server(on_disk, monkeypatch):
    """A server on localhost, which stands in for every published address. Each factor has two values."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving() as running:
        for name, known in PUBLISHED.items():
            factors = tuple(replace(factor, levels=factor.levels[:2]) for factor in known.factors)
            url = known.url and f"{running.url}/{known.url.rpartition('/')[2]}"
            monkeypatch.setitem(PUBLISHED, name, replace(known, factors=factors, url=url))
        yield running
