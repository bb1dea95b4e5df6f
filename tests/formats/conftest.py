import pytest

from warpwatch.formats.columns.flags import parse_flag
from warpwatch.formats.importing import ImportOptions, read_results


@pytest.fixture
def read(tmp_path):
    """Read a file of this text. `columns` are the texts of --column."""

    def read(text, name="out.txt", columns=(), **options):
        (tmp_path / name).write_text(text)
        return read_results(tmp_path / name, ImportOptions(columns=tuple(map(parse_flag, columns)), **options)).rows

    return read
