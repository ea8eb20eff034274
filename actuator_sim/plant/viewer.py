"""MuJoCo's interactive viewer on a running robot."""

from __future__ import annotations

import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import mujoco

from actuator_sim.errors import UserError
from actuator_sim.plant.robot import Robot

_FRAME_TIME = 1 / 30


@contextmanager
def open_viewer(robot: Robot) -> Iterator[Callable[[], bool]]:
    """Open the window, and yield a function to call often: it redraws, and is false once the window is closed."""
    try:
        import glfw
        from mujoco import viewer
    except (ImportError, RuntimeError) as error:
        raise UserError(f"cannot open the viewer: {error}") from None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if not glfw.init():  # launch_passive would wait for ever
            raise UserError("cannot open the viewer: there is no display. Check DISPLAY, or leave out --viewer")

    before = set(threading.enumerate())
    window = viewer.launch_passive(robot.physics, robot.data, show_left_ui=False, show_right_ui=False)
    drawing = set(threading.enumerate()) - before
    with window.lock():
        own = robot.physics.body_rootid[robot.physics.geom_bodyid] == robot.root
        window.opt.flags[mujoco.mjtVisFlag.mjVIS_INERTIA] = robot.lacks_meshes or not own.any()
        window.opt.flags[mujoco.mjtVisFlag.mjVIS_AUTOCONNECT] = not own.any()  # a stick figure
        window.cam.lookat[:] = robot.data.subtree_com[robot.root]
        if own.any() and not window.opt.geomgroup[groups := robot.physics.geom_group[own].clip(0, 5)].any():
            window.opt.geomgroup[groups] = 1  # it has only collision shapes, which are hidden as a rule
        if robot.floating:
            window.cam.type, window.cam.trackbodyid = mujoco.mjtCamera.mjCAMERA_TRACKING, robot.root
        window.cam.azimuth, window.cam.elevation = 120, -15
    due = 0.0

    def redraw() -> bool:
        nonlocal due
        if time.monotonic() < due:
            return True
        window.sync()
        due = time.monotonic() + _FRAME_TIME
        return bool(window.is_running())

    try:
        yield redraw
    finally:
        window.close()
        for thread in drawing:  # GLFW crashes if Python exits while the window is still being torn down
            thread.join(timeout=3)
