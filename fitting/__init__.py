"""Fits the default detector's network on simulated clips. No recording takes part."""
