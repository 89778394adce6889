"""The catalogue, on small invented files in the real layouts."""

import hashlib
import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest

import cflib
from cflib.data import catalogue, downloads, netflix, parsed

RATINGS = "7::20::5::1000\n7::31::3::1060\n9::20::1::2000"
MOVIES = "20::Crème: Part 2 (1984) (1999)::Drama\n25::Unseen (2001)::War\n31::Undated::War\n"
NETFLIX = {
    2: "2:\n900,4,2005-01-02\n15,1,1999-12-31\n",
    3: "3:\r\n15,5,2004-02-29\r\n900,2,2003-03-03\r\n77,3,2001-01-01",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A data folder and a cache of the test's own. Compiled kernels stay where they are."""
    monkeypatch.setenv("CFLIB_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("CFLIB_OFFLINE", "1")
    for module in (downloads, parsed):
        monkeypatch.setattr(module, "cache_folder", lambda: tmp_path / "cache")
    return tmp_path / "data"


def put(path, content, encoding="latin-1"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return stream.getvalue()


def rows(ratings):
    return ratings.to_frame().to_numpy().tolist()


@pytest.mark.parametrize(
    ("name", "where", "encoding"),
    [("ml-1m", "ml-1m", "latin-1"), ("ml-10m", "ml-10M100K", "utf-8")],
)
def test_movielens_is_parsed_and_then_cached(folder, monkeypatch, name, where, encoding):
    put(folder / where / "ratings.dat", RATINGS)
    put(folder / where / "movies.dat", MOVIES, encoding)
    first = cflib.load(name)
    monkeypatch.setitem(catalogue.DATASETS, name, replace(catalogue.DATASETS[name], parse=None))
    for ratings in (first, cflib.load(name)):
        assert rows(ratings) == [[7, 20, 5, 1000], [7, 31, 3, 1060], [9, 20, 1, 2000]]
        assert list(ratings.titles) == ["Crème: Part 2 (1984) (1999)", "Undated"]
        np.testing.assert_array_equal(ratings.years, [1999, np.nan])
        assert (ratings.name, ratings.threshold, ratings.checksum) == (name, 4, first.checksum)


def test_movielens_100k_is_read_from_its_zip(folder):
    files = {"ml-100k/u.data": "1\t5\t3\t99\n", "ml-100k/u.item": "5|Five (1995)|01-Jan-1995||x\n"}
    put(folder / "ml-100k.zip", zipped(files))
    ratings = cflib.load("ml-100k")
    assert (rows(ratings), list(ratings.titles)) == ([[1, 5, 3, 99]], ["Five (1995)"])


def test_jester_keeps_zeros_and_numbers_users_across_files(folder):
    for part, row in enumerate([[2, 0, -9.5, 99], [1, 99, 99, 10], [1, 2.25, 99, 99]], 1):
        sheet = io.BytesIO()
        pd.DataFrame([row]).to_excel(sheet, header=False, index=False)
        archive = zipped({f"jester-data-{part}.xls": sheet.getvalue()})
        put(folder / "jester" / f"jester_dataset_1_{part}.zip", archive)
    ratings = cflib.load("jester")
    assert rows(ratings) == [[1, 1, 0], [1, 2, -9.5], [2, 3, 10], [3, 1, 2.25]]
    assert (ratings.scale, ratings.threshold) == ((-10, 10), 2)


@pytest.mark.parametrize("block_bytes", [1, 20, 1 << 20])
@pytest.mark.parametrize("combined", [False, True])
def test_netflix_probe_is_taken_out_of_training(folder, monkeypatch, combined, block_bytes):
    monkeypatch.setattr(netflix, "_BLOCK_BYTES", block_bytes)
    home = folder / "netflix"
    if combined:
        put(home / "combined_data_1.txt", "".join(NETFLIX.values()))
    for movie in () if combined else NETFLIX:
        put(home / "training_set" / f"mv_{movie:07}.txt", NETFLIX[movie])
    put(home / "probe.txt", "3:\n900\n2:\n15\n")
    put(home / "movie_titles.txt", "2,NULL,Eins, Zwei, Drei\n3,1997,Léa\n")
    cflib.load("netflix")
    train, probe = cflib.load("netflix").split()
    assert rows(probe) == [[15, 2, 1, 946_598_400], [900, 3, 2, 1_046_649_600]]
    assert [row[:3] for row in rows(train)] == [[900, 2, 4], [15, 3, 5], [77, 3, 3]]
    assert list(train.titles) == ["Eins, Zwei, Drei", "Léa"]
    np.testing.assert_array_equal(train.years, [np.nan, 1997])


@pytest.mark.parametrize(
    "text",
    [
        "1,4,2005-01-02\n",
        "2:\n1,,2005-01-02\n",
        "2:\n1,4\n",
        "2:\n1,4,2005-02-29\n",
        "2:\n1,4,2005-0x-01",
        "2:\n99999999999,4,2005-01-02",
        "2:\n1,4,2005-01-022",
        "2:\n1,9,2005-01-02",
        "2:\n1,4,2005,01,02\n",
    ],
)
def test_a_damaged_netflix_file_is_refused(folder, text):
    put(folder / "netflix" / "combined_data_1.txt", text)
    put(folder / "netflix" / "probe.txt", "2:\n1\n")
    with pytest.raises(ValueError, match=r"copy of Netflix .* is damaged"):
        cflib.load("netflix")


@pytest.mark.parametrize("between", ["", "3:\n5,1,2001-01-01\n2:\n"])
def test_a_repeated_netflix_pair_is_never_on_both_sides(folder, between):
    text = f"2:\n7,3,2001-01-01\n1,2,2004-01-01\n{between}1,5,2005-01-01\n"
    put(folder / "netflix" / "combined_data_1.txt", text)
    put(folder / "netflix" / "probe.txt", "2:\n1\n")
    train, probe = cflib.load("netflix").split()
    assert [row[:3] for row in rows(probe)] == [[1, 2, 5]]
    assert 1 not in list(train.to_frame()["user"])


def test_a_changed_source_or_a_damaged_cache_is_parsed_again(folder):
    put(folder / "ml-1m" / "ratings.dat", "1::1::1::1\n")
    cflib.load("ml-1m")
    put(folder / "ml-1m" / "ratings.dat", RATINGS)
    expected = cflib.load("ml-1m")
    assert len(expected) == 3
    entry = folder.parent / "cache" / "parsed" / "ml-1m.npz"
    whole = entry.read_bytes()
    altered = whole.replace(expected.values.tobytes(), np.float32([2, 2, 2]).tobytes())
    assert altered != whole
    for damaged in (altered, whole[:200], b""):
        entry.write_bytes(damaged)
        assert rows(cflib.load("ml-1m")) == rows(expected)


def test_missing_data_is_named_or_replaced(folder):
    assert catalogue.book_datasets() == ["synthetic-1", "synthetic-3"]
    for name in ("netflix", "ml-10m"):
        with pytest.raises(catalogue.MissingDataset) as error:
            catalogue.check_dataset(name)
        assert str(folder.resolve() / name) in str(error.value)
    with pytest.raises(ValueError, match="Did you mean 'jester'"):
        catalogue.resolve("jestr")
    put(folder / "ml-1m" / "ratings.dat", RATINGS)
    assert catalogue.book_datasets() == ["ml-1m"]


@pytest.fixture
def replies(monkeypatch):
    """Serves ml-1m on loopback. Each request takes the next reply: whole, cut or wrong."""
    body, queue = zipped({"ml-1m/ratings.dat": RATINGS}), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write({"whole": body, "cut": body[:30], "wrong": body[::-1]}[queue.pop(0)])

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        archive = downloads.Archive(
            f"http://127.0.0.1:{server.server_port}/ml-1m.zip",
            f"sha256:{hashlib.sha256(body).hexdigest()}",
        )
        served = replace(catalogue.DATASETS["ml-1m"], archives=(archive,))
        monkeypatch.setitem(catalogue.DATASETS, "ml-1m", served)
        monkeypatch.setenv("CFLIB_OFFLINE", "0")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield queue
        server.shutdown()


@pytest.mark.parametrize("fault", ["cut", "wrong"])
def test_a_failed_download_is_never_kept(replies, fault):
    replies += [fault, "whole"]
    with pytest.raises(catalogue.MissingDataset):
        cflib.load("ml-1m")
    assert catalogue.locate("ml-1m") == []
    assert len(cflib.load("ml-1m")) == len(cflib.load("ml-1m")) == 3
    assert replies == []


def test_a_damaged_download_is_fetched_again_unless_offline(replies, monkeypatch):
    replies += ["whole", "whole"]
    (path,) = catalogue.fetch("ml-1m")
    path.write_bytes(path.read_bytes()[:-5])
    with monkeypatch.context() as offline, pytest.raises(ValueError, match="CFLIB_OFFLINE"):
        offline.setenv("CFLIB_OFFLINE", "1")
        cflib.load("ml-1m")
    assert replies == ["whole"]
    assert len(cflib.load("ml-1m")) == 3
