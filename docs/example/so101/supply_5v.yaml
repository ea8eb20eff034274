/**:
  ros__parameters:
    batteries:
      main: {type: supply, voltage: 5, current_limit: 3, resistance: 0.05}
