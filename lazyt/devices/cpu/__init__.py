"""The CPU: its compiler, its threads and the device itself."""
