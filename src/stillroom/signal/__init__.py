"""Causal filters, windows and features."""
