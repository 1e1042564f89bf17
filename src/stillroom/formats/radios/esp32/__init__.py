"""The ESP32's CSI buffer, and the text lines and datagrams in which firmwares send it."""
