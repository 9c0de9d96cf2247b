"""Why does my agent remember nothing? Read-only checks of a live memory."""
