uint8 mode
float32 angle
float32 speed
float32 torque
float32 stiffness
float32 damping
int16 heat
