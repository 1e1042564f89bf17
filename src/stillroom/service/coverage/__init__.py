"""Tests of a home's cover that the owner runs on the live service: walking, and staying away."""
