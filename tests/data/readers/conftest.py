import pytest

from ppiscale.data.readers import assemble, columnar, delimited, workbook


@pytest.fixture(scope="session")
def write(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")

    def write(content, name="edges.txt"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return write


@pytest.fixture(scope="module", params=["whole", "in pieces"])
def any_block_size(request):
    """Blocks of a few rows put every seam of a large file into a small one."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "in pieces":
            patch.setattr(delimited, "BLOCK_BYTES", 60)
            patch.setattr(delimited, "_CACHED_BYTES", 25)
            patch.setattr(columnar, "BATCH_ROWS", 3)
            patch.setattr(workbook, "BATCH_ROWS", 3)
            patch.setattr(assemble, "STEP", 2)
        yield
