"""Leak-free splits and metrics."""
