"""Runs the alarm: who may command it, and what it records."""
