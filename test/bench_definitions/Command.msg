# Of a fixed size, with no names and no header. Its drives start at another offset on the wire than in a C struct.
uint16 flags
Drive[4] drives
uint8[3] lights
uint32 sum
