"""Tables in text, CSV or JSON lines, as loggers, scripts and spreadsheets save them."""
