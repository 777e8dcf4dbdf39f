"""A damaged archive is refused. It never gives other numbers, or fewer runs."""

import gzip
import io
import tarfile

import numpy as np
import pytest

from compogen import InputError
from compogen.store.archive import read_archive

FILES = {f"runs/{name}/run.json": np.random.default_rng(0).bytes(300).hex().encode() for name in "abc"}


def plain_tar(files=FILES):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text))
    return content.getvalue()


def read(path, content):
    path.write_bytes(content)
    return {files.path.name: files.contents for files in read_archive(path)}


def test_no_flipped_bit_changes_what_a_compressed_archive_gives(tmp_path):
    path, packed = tmp_path / "runs.tar.gz", gzip.compress(plain_tar())
    whole, refused = read(path, packed), 0
    for position in range(0, len(packed), 2):
        flipped = bytearray(packed)
        flipped[position] ^= 1 << position % 8
        try:
            assert read(path, bytes(flipped)) == whole
        except InputError:
            refused += 1
    assert len(whole) == 3
    assert refused > 0.9 * len(packed) / 2


@pytest.mark.parametrize("kept", [3 * tarfile.BLOCKSIZE, 3 * tarfile.BLOCKSIZE + 100])
def test_a_tar_that_is_cut_at_a_header_is_refused(tmp_path, kept):
    with pytest.raises(InputError, match="is damaged"):
        read(tmp_path / "runs.tar", plain_tar()[:kept])


def test_a_header_that_announces_a_huge_name_is_refused(tmp_path):
    header = tarfile.TarInfo("././@LongLink")
    header.type, header.size = tarfile.GNUTYPE_LONGNAME, 2**40
    with pytest.raises(InputError, match="is damaged"):
        read(tmp_path / "runs.tar", header.tobuf(tarfile.GNU_FORMAT) + plain_tar())
