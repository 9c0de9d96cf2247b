"""`acmem`: thin commands over importable functions."""
