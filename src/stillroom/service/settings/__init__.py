"""Editing the config file, which holds every setting, and applying it while the service runs."""
