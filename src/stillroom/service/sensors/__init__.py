"""From each sender's packets to quiet, motion or unavailable."""
