"""The options and the printing of the commands that operate a live memory."""
