"""Fixtures that all integration tests share. The helpers behind them are in harness.py."""

import os

import pytest
from harness import Driver, SealedDriver


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests marked `full`")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ.setdefault("MICROCUDA_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def cuda():
    """The library in this process, in open mode, with a fresh primary context."""
    driver = Driver()
    yield driver
    driver.reset()


@pytest.fixture(params=["jit", "pack"])
def device(request):
    """Runs the test twice: `device.run(...)` goes through the JIT, then through a sealed pack."""
    return request.getfixturevalue("cuda") if request.param == "jit" else SealedDriver()
