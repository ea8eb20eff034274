"""Finds a part's class from its type name, so that a new model needs only its own file."""

from __future__ import annotations

import importlib
import pkgutil
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from actuator_sim.actuators.batteries.base import BatteryBase
from actuator_sim.actuators.clamping.base import ClampingBase
from actuator_sim.actuators.drives.base import DriveBase
from actuator_sim.actuators.friction.base import FrictionBase
from actuator_sim.actuators.guards.base import GuardBase
from actuator_sim.actuators.input_processors.base import InputProcessorBase
from actuator_sim.actuators.motors.base import MotorBase
from actuator_sim.errors import ConfigError, suggest


@dataclass
class Family:
    """The parts that derive from one base class and live in its folder."""

    base: type

    @cached_property
    def types(self) -> dict[str, Any]:
        """The built-in classes by type name: the class name less its family, in snake case."""
        package = importlib.import_module(self.base.__module__.rpartition(".")[0])
        prefix, found = self.base.__name__.removesuffix("Base"), {}
        for entry in pkgutil.iter_modules(package.__path__):
            module = importlib.import_module(f"{package.__name__}.{entry.name}")
            for name, kind in vars(module).items():
                if self._holds(kind) and name.startswith(prefix) and not name.endswith("Base"):
                    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name.removeprefix(prefix))
                    found[words.lower()] = kind
        return dict(sorted(found.items()))

    def find(self, name: Any) -> Any:
        """Return the class of a type name or of ``package.module:Class``, which is imported."""
        if isinstance(name, str) and name in self.types:
            return self.types[name]
        if not isinstance(name, str) or ":" not in name:
            raise ConfigError(f"type: {name!r} is unknown. {suggest(name, self.types)}, or package.module:Class")
        module, _, attribute = name.partition(":")
        try:
            kind = getattr(importlib.import_module(module), attribute)
        except Exception as error:  # importing runs the user's code, which can raise anything
            raise ConfigError(f"type: cannot load {name!r}: {type(error).__name__}: {error}") from error
        if not self._holds(kind):
            raise ConfigError(f"type: {name!r} is not a subclass of {self.base.__name__}")
        return kind

    def _holds(self, kind: Any) -> bool:
        return self.base in getattr(kind, "__mro__", ())


INPUT_PROCESSORS = Family(InputProcessorBase)
DRIVES = Family(DriveBase)
CLAMPS = Family(ClampingBase)
GUARDS = Family(GuardBase)
MOTORS = Family(MotorBase)
FRICTION = Family(FrictionBase)
BATTERIES = Family(BatteryBase)
