import pytest
import yaml
from rosbags.highlevel import AnyReader

from actuator_sim.errors import UserError
from actuator_sim.loop.wire import bool_message
from actuator_sim.offline.bag_writer import BagWriter, standard_types

FLOAT = "std_msgs/msg/Float64"


def write(bag, count):
    types = standard_types()
    for tick in range(count):
        bag.write("/voltage", FLOAT, 1000 + tick, types.serialize_cdr(types.types[FLOAT](tick / 2), FLOAT))


def test_an_interrupted_bag_reads_back_from_its_own_definitions(tmp_path):
    with pytest.raises(KeyboardInterrupt), BagWriter(tmp_path / "bag") as bag:
        write(bag, 3)
        raise KeyboardInterrupt
    with AnyReader([tmp_path / "bag"]) as reader:
        read = [(c.topic, time, reader.deserialize(data, c.msgtype).data) for c, time, data in reader.messages()]
    assert read == [("/voltage", 1000, 0), ("/voltage", 1001, 0.5), ("/voltage", 1002, 1)]


def test_metadata_has_the_form_that_humble_and_jazzy_both_parse(tmp_path):
    with BagWriter(tmp_path / "bag") as bag:
        write(bag, 3)
    metadata = yaml.safe_load((tmp_path / "bag" / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    assert (metadata["version"], metadata["storage_identifier"], metadata["message_count"]) == (8, "mcap", 3)
    assert metadata["compression_format"] == metadata["compression_mode"] == ""  # so no rosbag2 plugin is looked for
    assert isinstance(metadata["topics_with_message_count"][0]["topic_metadata"]["offered_qos_profiles"], str)
    assert (tmp_path / "bag" / metadata["relative_file_paths"][0]).read_bytes().startswith(b"\x89MCAP")


def test_files_are_named_and_powered_is_latched_as_in_rosbag2s_own_bags(tmp_path):
    with BagWriter(tmp_path / "run.1") as bag:
        write(bag, 1)
        bag.write("/r1/main/powered", "std_msgs/msg/Bool", 1000, bool_message(True))
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["metadata.yaml", "run.1", "run.1_0.mcap"]
    with AnyReader([tmp_path / "run.1"]) as reader:
        offered = {c.topic: c.ext.offered_qos_profiles[0] for c in reader.connections}
    assert {topic: (qos.reliability.name, qos.durability.name) for topic, qos in offered.items()} == {
        "/voltage": ("RELIABLE", "VOLATILE"),
        "/r1/main/powered": ("RELIABLE", "TRANSIENT_LOCAL"),
    }


def test_an_existing_folder_is_refused(tmp_path):
    with pytest.raises(UserError, match="exists already"):
        BagWriter(tmp_path)
