"""What a change does, to the machine code and on emulated lanes, and how much risk that makes."""
