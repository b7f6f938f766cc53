import pytest

from vivoseg.core.atomic import atomic_path


def test_the_file_appears_when_complete_with_normal_permissions(tmp_path):
    path = tmp_path / "a.ome.tif"
    with atomic_path(path) as temporary:
        assert temporary.parent == tmp_path and temporary.match(".*.ome.tif")
        temporary.write_text("new")
        assert not path.exists()
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "new"
    (tmp_path / "ordinary").write_text("")
    assert path.stat().st_mode == (tmp_path / "ordinary").stat().st_mode


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_a_failure_leaves_only_the_old_file(tmp_path, failure):
    path = tmp_path / "a.csv"
    path.write_text("old")
    with pytest.raises(failure), atomic_path(path) as temporary:
        temporary.write_text("half")
        raise failure
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
