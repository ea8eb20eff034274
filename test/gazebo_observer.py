"""A Gazebo system that writes its model's motion to a file, as a line of JSON every few steps."""

import json
import time
from xml.etree import ElementTree

from actuator_sim.gazebo.bindings import binding


class Observer:
    def configure(self, entity, element, ecm, events):
        sim, options = binding("gz.sim"), ElementTree.fromstring(element.to_string(""))
        self.model = sim.Model(entity)
        inner = next(map(sim.Model, self.model.models(ecm)), self.model)
        self.joints = {joint.name(ecm): joint for joint in map(sim.Joint, inner.joints(ecm))}
        self.base = sim.Link(inner.links(ecm)[0])
        self.path, self.every = options.findtext("file"), int(options.findtext("every"))

    def pre_update(self, info, ecm):
        if info.paused or not self.model.valid(ecm) or (info.iterations > 1 and info.iterations % self.every):
            return
        place = self.base.world_pose(ecm).pos()
        row = {"time": info.sim_time.total_seconds(), "cpu": time.thread_time(), "base": [place[i] for i in range(3)]}
        for name, joint in self.joints.items():
            joint.enable_position_check(ecm, True)
            joint.enable_velocity_check(ecm, True)
            row[name] = [(values or [0.0])[0] for values in (joint.position(ecm), joint.velocity(ecm))]
        with open(self.path, "a") as file:
            print(json.dumps(row), file=file)


def get_system():
    return Observer()
