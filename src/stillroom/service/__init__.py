"""The always-on alarm."""
