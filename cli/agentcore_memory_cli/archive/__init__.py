"""A memory as a file: `exporting.export` writes one, and `importing.import_file` reads it back."""
