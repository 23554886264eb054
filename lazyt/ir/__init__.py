"""The op table, expression nodes, index maps and the Kernel type. Imports nothing else of lazyt."""
