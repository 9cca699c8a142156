import pytest

from fastpca.tables import read_table


@pytest.fixture
def read(tmp_path):
    """Save text or bytes to a file, and read it as a table."""

    def save_and_read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return save_and_read
