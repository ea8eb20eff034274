"""Actuator and battery models in Warp, for any object that carries the joint arrays. Needs no ROS.

For those who come from newton 1.9, these are its names for the same things:

| Here | newton 1.9 |
|---|---|
| `DrivePD`, `DrivePID`, `drive`, `const_effort` | `ActuatorControlPD`, `ActuatorControlPID`, `control`, `bias` |
| `InputProcessorDelay`, `InputProcessorBacklash` | `CommandInterfaceDelay`, `ActuatorSensorEncoder` |
| `ClampingDCMotor`, `DriveOutputSpace` | `ClampingEffortSpeed`, `OutputSpace` |
| `vin`, `supply_from_battery` | `supply_voltage`, `use_power_supply` |
| the current clamp's `nominal_voltage`, `min_voltage` | `voltage_estimate`, `min_voltage_estimate` |
| `add_battery`, `actuator_start`, `actuators` | `add_power_supply`, `load_start`, `loads` |

Unlike in Newton:

- States and controls are objects with attributes, not mappings. Joint labels come from `Builder.add_joint`.
- Motors write no supply conductance. A battery keeps its own state, and its `step` takes `dt` by keyword.
- A step with a `dt` of 0 computes efforts, but advances no built-in part's state, not even a delay's.
- A delay's state is one ring, with a cursor and a count for each slot. A reset clears only the count.
- `Actuator` never calls a motor's `compute`, so a motor of your own must declare laws.
- No gradient passes through an effort that a clamp holds. Newton passes one through a second clamp.
"""

from actuator_sim.actuators.actuator import Actuator
from actuator_sim.actuators.batteries.base import BatteryBase
from actuator_sim.actuators.batteries.constant_resistance import BatteryConstantResistance
from actuator_sim.actuators.batteries.equivalent_circuit import BatteryEquivalentCircuit
from actuator_sim.actuators.batteries.supply import BatterySupply
from actuator_sim.actuators.builder import Builder
from actuator_sim.actuators.clamping.base import ClampingBase
from actuator_sim.actuators.clamping.current_duty import ClampingCurrentDuty
from actuator_sim.actuators.clamping.dc_motor import ClampingDCMotor
from actuator_sim.actuators.clamping.max_effort import ClampingMaxEffort
from actuator_sim.actuators.clamping.position_based import ClampingPositionBased
from actuator_sim.actuators.drives.base import DriveBase, DriveOutputSpace
from actuator_sim.actuators.drives.neural_mlp import DriveNeuralMLP
from actuator_sim.actuators.drives.neural_recurrent import DriveNeuralGRU, DriveNeuralLSTM
from actuator_sim.actuators.drives.pd import DrivePD
from actuator_sim.actuators.drives.pid import DrivePID
from actuator_sim.actuators.drives.servo import DriveServo
from actuator_sim.actuators.drives.velocity import DriveVelocity
from actuator_sim.actuators.friction.bam import FrictionBAM
from actuator_sim.actuators.friction.base import FrictionBase
from actuator_sim.actuators.guards.base import GuardBase
from actuator_sim.actuators.implicit.options import ImplicitOptions
from actuator_sim.actuators.implicit.response import JointSpaceResponse
from actuator_sim.actuators.input_processors.backlash import InputProcessorBacklash
from actuator_sim.actuators.input_processors.base import InputProcessorBase
from actuator_sim.actuators.input_processors.delay import InputProcessorDelay
from actuator_sim.actuators.input_processors.encoder import InputProcessorEncoder
from actuator_sim.actuators.input_processors.noise import InputProcessorNoise
from actuator_sim.actuators.input_processors.quantization import InputProcessorQuantization
from actuator_sim.actuators.input_processors.random_delay import InputProcessorRandomDelay
from actuator_sim.actuators.input_processors.sensor_delay import InputProcessorSensorDelay
from actuator_sim.actuators.input_processors.slew import InputProcessorSlew
from actuator_sim.actuators.model import Model
from actuator_sim.actuators.motors.base import MotorBase
from actuator_sim.actuators.motors.dc import MotorDC
from actuator_sim.codegen.steps import Field, Law
from actuator_sim.parameters import Parameter

__all__ = [
    "Actuator",
    "BatteryBase",
    "BatteryConstantResistance",
    "BatteryEquivalentCircuit",
    "BatterySupply",
    "Builder",
    "ClampingBase",
    "ClampingCurrentDuty",
    "ClampingDCMotor",
    "ClampingMaxEffort",
    "ClampingPositionBased",
    "DriveBase",
    "DriveNeuralGRU",
    "DriveNeuralLSTM",
    "DriveNeuralMLP",
    "DriveOutputSpace",
    "DrivePD",
    "DrivePID",
    "DriveServo",
    "DriveVelocity",
    "Field",
    "FrictionBAM",
    "FrictionBase",
    "GuardBase",
    "ImplicitOptions",
    "InputProcessorBacklash",
    "InputProcessorBase",
    "InputProcessorDelay",
    "InputProcessorEncoder",
    "InputProcessorNoise",
    "InputProcessorQuantization",
    "InputProcessorRandomDelay",
    "InputProcessorSensorDelay",
    "InputProcessorSlew",
    "JointSpaceResponse",
    "Law",
    "Model",
    "MotorBase",
    "MotorDC",
    "Parameter",
]
