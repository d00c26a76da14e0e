"""Read tables of numbers from text files and workbooks."""

from ga_problems.tables.columns import Column
from ga_problems.tables.dataset import Dataset, read_dataset
from ga_problems.tables.reader import ParsedTable, read_table

__all__ = ["Column", "Dataset", "ParsedTable", "read_dataset", "read_table"]
