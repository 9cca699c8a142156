"""What makes a grid of cells a table: where it starts, its names, numbers, labels and totals.

Nothing here reads a file, so the same rules hold for every format.
"""
