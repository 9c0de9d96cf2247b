"""`acmem check`: finding and reading templates, and reporting what the rules make of them."""
