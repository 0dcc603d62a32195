"""From cells to a table: its header, its rows of data and its columns' types.

A row is dropped or a value changed only when the file itself proves it right.
"""
