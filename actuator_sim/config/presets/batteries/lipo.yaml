# A high-rate lithium-polymer cell: CNHL 1500 mAh packs in a drone, at up to 65 C. Logged by K. Hartmann,
# github.com/karl03/predictive-bms at ddb54ff, flights 28 and 30. Resistances, diffusion and the voltages from 0.2 up
# come from `actuator_sim fit battery` (the case drone of benchmarks/battery_accuracy.py), with the resistances of half
# charge throughout. The slowest pair is left out, and the voltages tilted to meet the one measured after landing.
type: equivalent_circuit
fitted_temperatures: [25.0, 25.0]  # assumed: the flights log no temperature
capacity_ah: 1.5
ocv_state_of_charge: [0.0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]
ocv_voltage: [3.2, 3.58, 3.68, 3.757, 3.814, 3.849, 3.890, 3.932, 3.989, 4.087, 4.167, 4.201]
specific_resistance: 0.0054
specific_polarization_resistance: [0.0013, 0.0046, 0.0035]
polarization_time_constant: [0.22, 3.1, 18.0]
diffusion_lead: 7.3
diffusion_time_constant: 29.0
# The flights show no temperature and stop short of empty. The voltages under 0.2 and what follows are assumed, near
# the li_ion preset's.
activation_energy: 25000.0
cold_capacity_loss: 0.0011
specific_thermal_resistance: 15.0
thermal_time_constant: 400.0
