import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parent.parent / "examples"


@pytest.fixture(scope="session")
def shared():
    """The folder of tables and reference answers that may not be shipped with the project."""
    folder = os.environ.get("FASTPCA_SHARED")
    if not folder:
        pytest.skip("FASTPCA_SHARED is not set")
    return Path(folder)
