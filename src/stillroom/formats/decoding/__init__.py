"""What all radios' parsers share: the record table, framing, the clock, sorting into streams."""
