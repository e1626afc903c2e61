"""llama.cpp's programs: getting a build that suits this machine, and reading what it makes of the machine."""
