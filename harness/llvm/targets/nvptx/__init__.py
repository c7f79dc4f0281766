"""NVPTX: compiling for it, reading PTX, and asking ptxas what the code needs of the GPU."""
