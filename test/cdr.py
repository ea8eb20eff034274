"""Plain CDR in either byte order, with any padding, written from the specification and not from the product."""

import struct

import numpy as np

JOINTS = ["a", "b", "hip", "knee", "épaule", "left_wheel_joint"]
NAMES = [*JOINTS, "", "c", "ab", "hiq", "膝", "x" * 40]
NUMBERS = [0.0, -0.0, 1.0, float("nan"), float("inf"), 2.0**33, -(2.0**33) + 1, 1e308, 5e-324]


def numbers(rng, count):
    return [rng.choice(NUMBERS) if rng.random() < 0.1 else rng.gauss(0, 10) for _ in range(count)]


def bits(values):
    return np.asarray(values, "<f8").tobytes()


class Cdr:
    def __init__(self, order="<", padding=bytes):
        self.order, self._padding, self._body = order, padding, bytearray()

    def put(self, form, *values):
        for value in values:
            self._body += self._padding(-len(self._body) % struct.calcsize(form))
            self._body += struct.pack(self.order + form, value)
        return self

    def text(self, text):
        encoded = text.encode() + b"\0"
        self.put("I", len(encoded))._body += encoded
        return self

    def reals(self, values):
        return self.put("I", len(values)).put("d", *values)

    def __bytes__(self):
        return bytes([0, self.order == "<", 0, 0]) + self._body


def joint_state(names, position=(), velocity=(), effort=(), stamp=0, frame="", **options):
    """``stamp`` is in ns."""
    cdr = Cdr(**options).put("i", stamp // 10**9).put("I", stamp % 10**9).text(frame).put("I", len(names))
    for name in names:
        cdr.text(name)
    return bytes(cdr.reals(position).reals(velocity).reals(effort))


def array(values, labels=(), **options):
    cdr = Cdr(**options).put("I", len(labels))
    for label in labels:
        cdr.text(label).put("I", len(values), 1)
    return bytes(cdr.put("I", 0).reals(values))


def trajectory(names, points, stamp=0, frame="", **options):
    """Each point is its time [s] and up to four lists: positions, velocities, accelerations and efforts."""
    cdr = Cdr(**options).put("i", stamp // 10**9).put("I", stamp % 10**9).text(frame).put("I", len(names))
    for name in names:
        cdr.text(name)
    cdr.put("I", len(points))
    for time, *arrays in points:
        for values in (*arrays, (), (), (), ())[:4]:
            cdr.reals(values)
        cdr.put("i", round(time * 1e9) // 10**9).put("I", round(time * 1e9) % 10**9)
    return bytes(cdr)


def setpoint(names, position=(), velocity=(), effort=()):
    """Return a trajectory controller's state with this reference, and four more points that are empty."""
    cdr = Cdr().put("i", 0).put("I", 0).text("").put("I", len(names))
    for name in names:
        cdr.text(name)
    cdr.reals(position).reals(velocity).reals(()).reals(effort)
    return bytes(cdr.put("I", *[0] * 26))


def twist(linear, angular, frame=None, **options):
    """With a ``frame``, it is a TwistStamped."""
    cdr = Cdr(**options) if frame is None else Cdr(**options).put("I", 5, 0).text(frame)
    return bytes(cdr.put("d", linear, 7, 7, 7, 7, angular))


def scalar(form, value, **options):
    return bytes(Cdr(**options).put(form, value))
