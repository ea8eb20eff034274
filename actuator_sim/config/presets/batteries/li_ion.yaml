# A lithium-ion energy cell: the Panasonic 18650PF, from 0 to 25 °C and up to 6 C. Measured by P. Kollmeyer,
# University of Wisconsin-Madison, doi:10.17632/wykht8y7tg.1. Every figure comes from `actuator_sim fit battery` on the
# pulse tests, three drive cycles and the C/20 test (the case panasonic_to_empty of benchmarks/battery_accuracy.py).
type: equivalent_circuit
capacity_ah: 3.0
ocv_state_of_charge: [0.0, 0.00636, 0.0272, 0.0481, 0.069, 0.0898, 0.111, 0.132, 0.152, 0.199, 0.245, 0.292, 0.339,
  0.386, 0.433, 0.48, 0.527, 0.574, 0.621, 0.668, 0.715, 0.762, 0.809, 0.856, 0.903, 0.95, 0.975, 0.988, 0.995, 1.0]
ocv_voltage: [2.862, 2.926, 3.093, 3.168, 3.211, 3.248, 3.302, 3.344, 3.357, 3.422, 3.485, 3.527, 3.562, 3.581, 3.613,
  3.634, 3.678, 3.72, 3.768, 3.813, 3.86, 3.895, 3.948, 4.004, 4.055, 4.099, 4.124, 4.148, 4.171, 4.178]
specific_resistance: 0.0873
specific_polarization_resistance: [0.00218, 0.00447, 0.03, 0.0443]
polarization_time_constant: [0.15, 1.39, 19.4, 437.0]
resistance_state_of_charge: [0.0, 0.00636, 0.0608, 0.115, 0.17, 0.224, 0.327, 0.479, 0.631, 0.783, 0.927, 1.0]
resistance_factor: [0.239, 0.245, 0.316, 0.434, 0.672, 0.924, 0.989, 1.0, 1.0, 0.999, 0.979, 0.99]
polarization_factor: [
  35.1, 35.4, 38.0, 37.3, 27.8, 10.6, 2.66, 1.04, 0.743, 1.19, 3.89, 10.3,
  73.3, 72.5, 60.5, 37.0, 9.8, 2.02, 0.843, 0.989, 1.07, 1.22, 1.85, 3.2,
  87.0, 74.6, 23.4, 3.09, 0.942, 1.47, 1.59, 1.0, 0.972, 1.14, 1.33, 0.837,
  0.296, 0.294, 0.279, 0.277, 0.284, 0.662, 2.18, 1.06, 0.641, 0.474, 0.0951, 0.0222]
fitted_temperatures: [0.0, 25.0]
activation_energy: 17400.0
polarization_activation_energy: [44600.0, 44100.0, 24100.0, 12000.0]
cold_capacity_loss: 0.00113
specific_thermal_resistance: 20.7
thermal_time_constant: 377.0
diffusion_lead: 158.0
diffusion_time_constant: 120.0
diffusion_activation_energy: 26900.0
