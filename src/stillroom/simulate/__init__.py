"""A physical model of a Wi-Fi link in a room."""
