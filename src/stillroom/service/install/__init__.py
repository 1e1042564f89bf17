"""What an installation needs: first files, systemd, and compiled code."""
