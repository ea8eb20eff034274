"""Each mesh is a cube on a link that stands on the floor, so the base's first height tells where its vertices are."""

import itertools
import struct

import numpy as np
import pytest

from actuator_sim.plant.model import load_model
from actuator_sim.plant.robot import Robot

CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
QUADS = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
FACES = CORNERS[[face for a, b, c, d in QUADS for face in ((a, b, c), (a, c, d))]]


def ascii_stl(faces):
    loops = ("".join(f"  vertex {x:e} {y:e} {z:e}\r\n" for x, y, z in face) for face in faces)
    facets = "".join(f"facet normal 0 0 0\r\n outer loop\r\n{loop} endloop\r\nendfacet\r\n" for loop in loops)
    return f"solid cube\r\n{facets}endsolid cube\r\n".encode()


def binary_stl(faces, copies=1):
    records = b"".join(struct.pack("<12fH", 0, 0, 0, *face.ravel(), 0) for face in faces)
    return b"solid".ljust(80) + struct.pack("<I", len(faces) * copies) + records * copies


def collada(node):
    return f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema"><asset><unit meter="0.01"/></asset>
    <library_geometries><geometry id="cube"><mesh>
      <source id="normals"><float_array>0 0 -99</float_array></source>
      <source id="points"><float_array>{" ".join(map(str, CORNERS.ravel()))} 0 -99 -99</float_array></source>
      <vertices id="corners"><input semantic="POSITION" source="#points"/></vertices>
      <polylist><input semantic="NORMAL" source="#normals" offset="0"/>
        <input semantic="VERTEX" source="#corners" offset="1"/><vcount>4 4 4 4 4 4</vcount>
        <p>{" ".join(f"0 {corner}" for corner in np.ravel(QUADS))}</p></polylist></mesh></geometry></library_geometries>
    <library_nodes><node id="part"><instance_geometry url="#cube"/></node></library_nodes>
    <library_visual_scenes><visual_scene id="scene"><node id="top">{node}</node></visual_scene></library_visual_scenes>
    <scene><instance_visual_scene url="#scene"/></scene></COLLADA>""".encode()


def link(file, scale=1):
    mesh = f'<mesh filename="{file}" scale="{scale} {scale} {scale}"/>'
    return f'<inertial><mass value="1"/></inertial><collision><geometry>{mesh}</geometry></collision>'


TURNED = '<translate>0 0 -2</translate><rotate>1 0 0 90</rotate><node><scale>1 3 1</scale><instance_node url="#part"/>'
MOVED = '<matrix>1 0 0 0 0 1 0 0 0 0 2 -3 0 0 0 1</matrix><instance_geometry url="#cube"/>'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("text.STL", lambda: ascii_stl(0.05 * FACES)),
        ("fine.stl", lambda: binary_stl(0.05 * FACES, copies=17_000)),
        ("padded.stl", lambda: binary_stl(0.05 * FACES) + b"\n"),
        ("turned.dae", lambda: collada(f"{TURNED}</node>")),
        ("moved.DAE", lambda: collada(MOVED)),
    ],
)
def test_a_mesh_that_mujoco_may_not_read_still_collides(urdf, tmp_path, name, content):
    (tmp_path / name).write_bytes(content())
    model = urdf({"a": link(name, scale=2)}, floating=True)
    assert Robot(model, 0.001).base()[0][2] == pytest.approx(0.1, abs=1e-6)
    assert not model.missing_meshes


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty.stl", b"", "unreadable"),
        ("pointer.stl", b"version https://git-lfs.github.com/spec/v1\n" * 3, "unreadable"),
        ("cut.dae", collada(MOVED)[:300], "unreadable"),
        ("endless.dae", collada('<instance_node url="#top"/>'), "unreadable"),
        ("sheet.stl", ascii_stl(FACES[:2]), "flat"),
        ("part.step", b"ISO-10303-21;", "not STL, OBJ or COLLADA"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mesh_that_cannot_be_used_is_left_out_and_named_with_the_cause(urdf, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    model = urdf({"a": link(name)})
    assert (model.missing_meshes, model.physics.ngeom, model.physics.body("a").mass[0]) == ([name], 0, 1)
    assert cause in model.notes[0] and name in model.notes[0]


def test_meshes_of_one_file_name_stay_apart(urdf, tmp_path):
    for side, size in (("left", 0.1), ("right", 0.3)):
        (tmp_path / side).mkdir()
        (tmp_path / side / "foot.stl").write_bytes(binary_stl(size * FACES))
    links = {"a": link("left/foot.stl"), "b": link("package://legs/right/foot.stl"), "c": link("left/foot.stl", 2)}
    (tmp_path / "robot.xml").write_text(
        '<mujoco><asset><mesh name="a" file="left/foot.stl"/><mesh name="b" file="right/foot.stl"/></asset><worldbody>'
        '<body><joint/><geom type="mesh" mesh="a"/><geom type="mesh" mesh="b"/></body></worldbody></mujoco>'
    )
    assert urdf(links).physics.geom_rbound / np.sqrt(3) == pytest.approx([0.1, 0.3, 0.2])
    assert load_model(tmp_path / "robot.xml", period=1).physics.geom_rbound / np.sqrt(3) == pytest.approx([0.1, 0.3])


def test_an_mjcf_loads_without_its_textures_and_says_which_masses_a_lost_mesh_changes(tmp_path):
    (tmp_path / "robot.xml").write_text("""<mujoco><!-- MuJoCo -- unlike expat -- takes this -->
      <asset><mesh file="shell.obj"/><texture type="2d" file="paint.png"/><material name="m" texture="paint"/></asset>
      <worldbody>
        <body name="weighed"><joint/><geom size="0.1" material="m"/><geom type="mesh" mesh="shell"/></body>
        <body name="painted"><joint/><geom size="0.1"/><geom type="mesh" mesh="shell" density="0"/></body>
        <body name="stated"><joint/><inertial pos="0 0 0" mass="1" diaginertia="1 1 3"/><geom type="mesh" mesh="shell"/>
        </body>
      </worldbody></mujoco>""")
    notes = load_model(tmp_path / "robot.xml", period=0.001).notes
    assert [note.rpartition(": ")[2] for note in notes] == ["shell.obj", "weighed", "stated 0.5"]
