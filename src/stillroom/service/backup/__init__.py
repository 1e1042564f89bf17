"""Everything that a home has set up and gathered, in one file and back again."""
