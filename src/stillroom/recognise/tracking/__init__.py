"""Following a stream over time: its latest packets, the room's drift, a person's place."""
