"""A second set of kernels, written after the emulator had been fixed for the first."""
