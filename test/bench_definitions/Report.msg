# Strings and sequences come before the numbers, which so move about.
std_msgs/Header header
string note
int16[] codes
string[] names
Drive[] drives
float64[] efforts
float64 volts
