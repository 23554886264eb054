"""What differs between operating systems: files, signals, locks, memory and loading code."""
