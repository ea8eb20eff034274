"""Descriptions of arms and rovers of any size, as users' files give them."""

from pathlib import Path

EXAMPLE = Path(__file__).parents[1] / "config" / "ros2_control"


def link(name, mass, moment, centre=0.0, shape=""):
    inertia = f'<inertia ixx="{moment}" iyy="{moment}" izz="{moment}" ixy="0" ixz="0" iyz="0"/>'
    inertial = f'<inertial><origin xyz="{centre} 0 0"/><mass value="{mass}"/>{inertia}</inertial>'
    return f'<link name="{name}">{inertial}{shape and f"<collision>{shape}</collision>"}</link>'


def joint(name, kind, parent, origin, axis, limits, rpy="0 0 0"):
    place = f'<parent link="{parent}"/><child link="{name}"/><origin xyz="{origin}" rpy="{rpy}"/><axis xyz="{axis}"/>'
    return f'<joint name="{name}" type="{kind}">{place}<limit {limits}/></joint>'


def tag(**interfaces):
    """Return a <ros2_control> tag. Each joint has its command interfaces as one text."""
    joints = (
        f'<joint name="{name}">'
        + "".join(f'<command_interface name="{one}"/>' for one in commands.split())
        + '<state_interface name="position"/></joint>'
        for name, commands in interfaces.items()
    )
    hardware = "<hardware><plugin>real/Robot</plugin></hardware>"
    return f'<ros2_control name="r" type="system">{hardware}{"".join(joints)}</ros2_control>'


def arm(length=0.3, mass=1.0, more=""):
    """Return an arm of two links on a waist and a lift. Each joint can give 2.5 times what it holds when level."""
    weight, moment = 9.81 * mass, mass * length**2 / 12
    parts = [link("base", mass, moment), link("lift", mass, moment), link("waist", mass, moment)]
    parts += [link(name, mass, moment, length / 2) for name in ("shoulder", "elbow")]
    limits = f'lower="-{length}" upper="{length}" effort="{10 * weight}" velocity="{2 * length}"'
    parts.append(joint("lift", "prismatic", "base", "0 0 0", "0 0 1", limits))
    for name, parent, origin, axis, lever in (
        ("waist", "lift", 0, "0 0 1", 1),
        ("shoulder", "waist", 0, "0 -1 0", 2),
        ("elbow", "shoulder", length, "0 -1 0", 0.5),
    ):
        limits = f'lower="-3" upper="3" effort="{2.5 * lever * weight * length}" velocity="3"'
        parts.append(joint(name, "revolute", parent, f"{origin} 0 0", axis, limits))
    return f'<robot name="arm">{"".join(parts)}{more}</robot>'


def rover(radius=0.1, separation=0.4, mass=20.0, more=""):
    """Return a rover with two ball feet. Its wheels' frames are turned, and the right one's axis points right."""
    body = "".join(
        f'<collision><origin xyz="{x * separation} 0 {-0.49 * radius}"/><geometry><sphere radius="{radius / 2}"/>'
        "</geometry></collision>"
        for x in (-1, 1)
    )
    parts = [link("base", mass, mass * separation**2 / 12).replace("</link>", f"{body}</link>")]
    tyre = f'<geometry><cylinder radius="{radius}" length="{radius / 3}"/></geometry>'
    limits = f'effort="{4 * mass * radius}" velocity="{1.5 / radius}"'
    for name, side in (("wheel_a", 1), ("wheel_b", -1)):
        origin, rpy = f"0 {side * separation / 2} 0", f"{-side * 1.5707963} 0 0"
        parts += [link(name, mass / 20, mass * radius**2 / 40, shape=tyre)]
        parts += [joint(name, "continuous", "base", origin, "0 0 1", limits, rpy)]
    return f'<robot name="rover">{"".join(parts)}{more}</robot>'


def controllers(**own):
    """Return a controllers file. Each controller is the text of its type, a comma, and its parameters."""
    types = ", ".join(f"{name}: {{type: {text.split(',')[0]}}}" for name, text in own.items())
    sections = (f"{name}: {{ros__parameters: {{{text.partition(',')[2]}}}}}\n" for name, text in own.items())
    return f"controller_manager: {{ros__parameters: {{update_rate: 50, {types}}}}}\n{''.join(sections)}"
