"""The statistics of an analysis, as labelled tables. Nothing here draws or reads files."""
