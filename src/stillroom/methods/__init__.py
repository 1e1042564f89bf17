"""The one contract that every method meets, the table of methods, and what they learn from."""
