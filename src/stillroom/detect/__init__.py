"""Motion detection: one module per method, behind one interface."""
