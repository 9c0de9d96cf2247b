"""The declaration of a memory, as plain data that the constructs, the checks and the client share."""
