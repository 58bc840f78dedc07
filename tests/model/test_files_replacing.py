import os
import stat

import pytest

from oxcart.files import replacing


def test_a_failure_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "model.json"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("model.json", "old")]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and permissions")
def test_a_link_is_followed_and_permissions_are_kept(tmp_path):
    path, link = tmp_path / "model.json", tmp_path / "latest.json"
    path.touch(0o640)
    link.symlink_to(path)
    with replacing(link) as draft:
        assert draft.suffix == ".json"
        draft.write_text("new")
    assert link.is_symlink()
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", 0o640)


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with replacing(tmp_path / "pipe") as draft:
        assert draft.is_fifo()


def test_errors_name_the_path_that_was_asked_for(tmp_path):
    with (
        pytest.raises(FileNotFoundError, match=r"model\.json"),
        replacing(tmp_path / "no/model.json"),
    ):
        pass
    with pytest.raises(IsADirectoryError), replacing(tmp_path):
        pass
