"""The command that runs a verifier."""
