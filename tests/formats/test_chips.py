import re
import unicodedata

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sonar_atr.core.errors import FileError
from sonar_atr.formats.chips import read_chips, write_chips

CHIP = np.arange(48, dtype=np.uint8).reshape(6, 8)
NAMES = st.text(st.characters(codec="utf-8"), min_size=1, max_size=12).filter(str.strip)


@given(st.lists(NAMES.map(lambda name: unicodedata.normalize("NFC", name)), min_size=1, max_size=4))
@example(
    ["../up", "..", "a/b", "C:\\x", "CON", "Thumbs.db", "50%20", "end.", "Rock", "rock", "__MACOSX"]
)
def test_any_class_name_is_a_safe_folder_and_reads_back(tmp_path_factory, labels):
    folder = tmp_path_factory.mktemp("chips")
    files = write_chips([CHIP + i for i in range(len(labels))], labels, folder)
    assert {file.parent.parent for file in files} == {folder}
    assert len({file.parent.name.casefold() for file in files}) == len(set(labels))
    assert not any(re.search(r'[<>:"\\|?*\x00-\x1f]|[. ]$|^CON$', f.parent.name) for f in files)
    read = read_chips(folder)
    assert {chip[0, 0]: label for chip, label in zip(*read[:2], strict=True)} == dict(
        enumerate(labels)
    )


def test_folders_as_desktops_leave_them(tmp_path, caplog):
    first, *_ = write_chips([CHIP] * 3, ["épave 1", "rock", "rock"], tmp_path, ["x", "f10", "f2"])
    first.rename(first.with_name("Dive 1.PNG"))
    first.parent.rename(tmp_path / unicodedata.normalize("NFD", "épave 1"))
    for litter in (
        "rock/Thumbs.db",
        "rock/._f2.png",
        ".DS_Store",
        "__MACOSX/a.png",
        "rock/notes.txt",
    ):
        (tmp_path / litter).parent.mkdir(exist_ok=True)
        (tmp_path / litter).write_text("litter")
    (tmp_path / "rock" / "loop").symlink_to(tmp_path / "rock")
    read = read_chips(tmp_path)
    assert read.labels == ["épave 1", "rock", "rock"]
    assert [file.name for file in read.files] == ["Dive 1.PNG", "f2.png", "f10.png"]
    assert "skipped 1 file(s)" in caplog.text


def test_errors_name_the_file(tmp_path):
    (file,) = write_chips([CHIP], ["rock"], tmp_path / "train")
    with pytest.raises(FileError, match="splits, not classes"):
        read_chips(tmp_path)
    with pytest.raises(FileError, match="no class folders"):
        read_chips(file.parent)
    file.write_text("not a picture")
    with pytest.raises(FileError, match=r"00000\.png: not a PNG"):
        read_chips(tmp_path / "train")
    (tmp_path / "train" / "mine").mkdir()
    with pytest.raises(FileError, match="mine: this class is empty"):
        read_chips(tmp_path / "train")
