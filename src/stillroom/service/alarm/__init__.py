"""The alarm's rules, as pure functions: no clock, no input, no output."""
