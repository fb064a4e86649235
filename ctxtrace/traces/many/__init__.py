"""Reading a large folder a few files at a time, on several cores."""
