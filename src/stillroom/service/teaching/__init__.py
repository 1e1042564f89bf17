"""Teaching places and actions from the dashboard, and keeping them up to date."""
