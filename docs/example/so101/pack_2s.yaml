/**:
  ros__parameters:
    batteries:
      main: {preset: li_ion, series_cells: 2, capacity_ah: 3, initial_state_of_charge: 0.5}
