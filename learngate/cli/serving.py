"""Commands for the HTTP API."""
