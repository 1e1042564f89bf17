"""A module or package for each radio's own format, with its parser beside its encoder."""
