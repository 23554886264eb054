"""Devices, buffers, threads and caches: runs plans, and describes them."""
