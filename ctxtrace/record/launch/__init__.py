"""`ctxtrace run`: starting a program so that it records itself."""
