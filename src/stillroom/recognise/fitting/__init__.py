"""What every recognition method needs to learn and to check itself."""
