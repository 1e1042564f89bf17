"""Notifications through apprise: who gets them, how urgently, and until they have arrived."""
