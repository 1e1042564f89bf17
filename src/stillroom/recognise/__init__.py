"""Activity and position from labelled examples."""
