"""Each scenario yields rows of the table."""
