import os
import signal

import pytest

from actuator_sim.errors import UserError
from actuator_sim.report.output import staged


def write_bag(path, content, force=False, inputs=()):
    with staged(path, force, inputs, bag=True) as draft:
        draft.mkdir()
        (draft / f"{content}.mcap").write_text(content)
        (draft / "metadata.yaml").touch()


def test_a_bag_is_replaced_only_with_force_and_then_whole(tmp_path):
    write_bag(tmp_path / "out", "old")
    with pytest.raises(UserError, match="--force"):
        write_bag(tmp_path / "out", "new")
    write_bag(tmp_path / "out", "new", force=True)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["metadata.yaml", "new.mcap", "out"]


def test_force_replaces_neither_an_input_nor_a_folder_of_other_things(tmp_path):
    write_bag(tmp_path / "in", "recorded")
    (tmp_path / "link").symlink_to(tmp_path / "in")
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "thesis.tex").write_text("precious")
    for output, given in (("in", "in"), ("link", "in"), ("in", "in/recorded.mcap"), ("in/new", "in"), ("work", "in")):
        with pytest.raises(UserError, match=r"choose another name$"):
            write_bag(tmp_path / output, "new", True, [tmp_path / given])
    assert {path.name for path in tmp_path.glob("*/*")} == {"metadata.yaml", "recorded.mcap", "thesis.tex"}


def test_force_leaves_a_folder_of_loose_recordings_alone(tmp_path):
    (tmp_path / "monday.mcap").write_text("precious")
    with pytest.raises(UserError, match=r"choose another name$"):
        write_bag(tmp_path, "new", force=True)


def test_work_that_is_ended_leaves_the_old_file_and_no_draft(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), staged(path, True) as draft:
        draft.write_text("half")
        signal.raise_signal(signal.SIGTERM)
    assert (os.listdir(tmp_path), path.read_text()) == (["out.csv"], "old")


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    with pytest.raises(UserError, match="exists"), staged(path := tmp_path / "out.csv", False) as draft:
        draft.write_text("mine")
        path.write_text("theirs")
    assert path.read_text() == "theirs"
