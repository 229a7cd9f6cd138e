import pytest

collect_ignore = ["cases"]  # its notebooks are inputs to tests, and one is meant to fail


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a new file, and give its path."""

    def write(name, content, encoding="utf-8"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(encoding) if isinstance(content, str) else content)
        return path

    return write
