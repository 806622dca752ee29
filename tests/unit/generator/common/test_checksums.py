import hashlib
import shutil
import subprocess

import pytest
from helpers import ROOT, generate, write

import compgen
from generator.common.errors import InputError

CONTENT = b"1+1=2\n2+2=4\n"
HASH = hashlib.sha256(CONTENT).hexdigest()


def test_the_published_files_have_the_authors_hashes(published):
    listed = [line.split() for line in (ROOT / "CHECKSUMS.txt").read_text().splitlines()]
    assert len(listed) == 11
    for digest, name in listed:
        assert hashlib.sha256((published.parent / name).read_bytes()).hexdigest() == digest


def test_the_root_list_is_the_authors(reference):
    assert (ROOT / "CHECKSUMS.txt").read_bytes() == (reference / "expressions-v2/CHECKSUMS.txt").read_bytes()


@pytest.mark.skipif(not shutil.which("sha256sum"), reason="needs sha256sum")
def test_sha256sum_accepts_our_lists(published):
    for folder in (published, generate({"train": [{"ops": 2, "count": 5}]})):
        assert subprocess.run(["sha256sum", "--strict", "-c", "CHECKSUMS.txt"], cwd=folder).returncode == 0


@pytest.mark.parametrize(
    "listing",
    [
        f"{HASH}  d/a b.txt\r\n",
        f"{HASH} *d/a b.txt",
        f"SHA256 (d/a b.txt) = {HASH}\n",
        f"SHA2-256(d/a b.txt)= {HASH}\n",
        f"# mine\n\n{HASH.upper()}\t./d/a b.txt  \n",
        f"{HASH}  d\\a b.txt\n",
        f"{HASH}  d/a b.txt\r\n".encode("utf-16"),
        f"{HASH}  d/a b.txt\n".encode("utf-8-sig"),
    ],
)
def test_lists_as_tools_write_them(listing):
    write("d/a b.txt", CONTENT)
    assert [check.fault for check in compgen.verify(write("sums", listing))] == [None]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CONTENT.replace(b"\n", b"\r\n"), "CRLF"),
        (b"\xef\xbb\xbf" + CONTENT, "byte-order mark"),
        (CONTENT[:-1], "final newline"),
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "LFS"),
        (b"1+1=3\n", "edited"),
        (None, "MISSING"),
    ],
)
def test_a_change_is_given_its_likely_cause(content, cause):
    if content is not None:
        write("a.txt", content)
    (check,) = compgen.verify(write("sums", f"{HASH}  a.txt\n"))
    assert cause in check.fault


@pytest.mark.parametrize(
    ("listing", "message"),
    [("", "lists no files"), (f"{HASH[:32]}  a\n", "line 1"), (f"{HASH}  a\n{'0' * 64}  a\n", "line 2.*again")],
)
def test_bad_lists(listing, message):
    with pytest.raises(InputError, match=message):
        compgen.verify(write("sums", listing))
