import pyarrow as pa
import pytest

from frozen.data.read import other_formats
from frozen.data.read.delimited import open_text


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [("", None), (".gz", "gzip"), (".GZ", "gzip"), (".bz2", "bz2"), (".lz4", "lz4"), (".zst", "zstd")],
)
def test_the_suffix_names_the_codec(tmp_path, suffix, codec):
    file = tmp_path / f"log.csv{suffix}"
    with pa.output_stream(file, compression=codec) as stream:
        stream.write(b"user,item\n")

    other_formats.refuse(file)
    with open_text(file, "utf-8") as text:
        assert text.read() == "user,item\n"
