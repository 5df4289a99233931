import pytest

from juntas.files import read_table


@pytest.fixture
def read(tmp_path):
    def read(content, target="class", name="table.txt", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, target, **options)

    return read
