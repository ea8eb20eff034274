uint8 kind
uint32 milliseconds
Drive[4] drives
float32 volts
int32 milliamps
uint8 percent
uint16[8] cell_millivolts
uint32 sum
