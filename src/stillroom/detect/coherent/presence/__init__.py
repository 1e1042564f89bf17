"""Whether someone is there while they keep still, and how fast they breathe."""
