"""The statistics of a comparison, computed from the records of its runs."""
