"""Where live bytes come from."""
