"""`ctxtrace run`: starts a program so that it records itself, and sums up what it recorded."""
