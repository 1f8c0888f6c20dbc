import os

import numpy as np
import pytest

from sonar_atr.core.arrays import unit_image
from sonar_atr.core.errors import FileError, SonarError, import_extra
from sonar_atr.core.files import visible_entries, written_whole
from sonar_atr.core.threads import _libraries, map_threads, serial_blas


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.int64, np.uint64])
def test_eight_bit_values_mean_the_same_in_any_integer_type(dtype):
    np.testing.assert_allclose(unit_image(np.array([[0, 51, 255]], dtype)), [[0, 0.2, 1]])


def test_floats_keep_their_values_and_lose_their_gaps():
    image = np.array([[-0.5, 2.0, np.nan, np.inf]], np.float32)
    assert unit_image(image).tolist() == [[-0.5, 2.0, 0, 0]]
    assert np.isnan(image[0, 2])


@pytest.mark.parametrize("image", [np.zeros((4, 4, 3)), np.zeros((0, 4)), "a.png"])
def test_other_things_are_not_images(image):
    with pytest.raises(SonarError, match="2-D array"):
        unit_image(image)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "contacts.csv"
    path.write_text("old")

    def write():
        with written_whole(path) as draft:
            draft.write_text("half")
            raise OSError(28, "No space left on device")

    with pytest.raises(FileError, match=r"contacts\.csv: cannot be written: No space"):
        write()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(path.name, "old")]


def test_folders_are_listed_as_people_count(tmp_path):
    for name in ["f10.png", "F2.png", "Thumbs.db", "._f1.png", "f1.png"]:
        (tmp_path / name).touch()
    assert [path.name for path in visible_entries(tmp_path)] == ["f1.png", "F2.png", "f10.png"]


def test_nested_thread_maps_finish_in_order():
    rows = map_threads(lambda i: map_threads(lambda j: i * j, range(3)), range(8))
    assert rows == [[0, i, 2 * i] for i in range(8)]


def test_a_missing_extra_says_how_to_get_it():
    with pytest.raises(SonarError, match=r"pip install \"\.\[ros\]\""):
        import_extra("no_such_module", "ros")


@pytest.mark.skipif(os.name != "posix", reason="needs links and named pipes")
def test_links_and_pipes_are_written_through_not_replaced(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "file")
    with written_whole(tmp_path / "link") as draft:
        draft.write_text("new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "file").read_text() == "new"
    os.mkfifo(tmp_path / "pipe")
    with written_whole(tmp_path / "pipe") as draft:
        assert draft.is_fifo()


def test_overlapping_callers_give_blas_its_threads_back():
    blas, first, second = _libraries().select(user_api="blas"), serial_blas(), serial_blas()
    with blas.limit(limits=2):
        before = blas.info()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert all(library["num_threads"] == 1 for library in blas.info())
        assert blas.info() == before
