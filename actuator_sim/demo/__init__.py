"""The example quadruped, its controller, and the demo that runs both against the node."""
