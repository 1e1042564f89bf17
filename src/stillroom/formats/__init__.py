"""Incremental decoders for each radio's bytes."""
