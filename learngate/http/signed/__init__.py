"""The server's end of the HTTP transport: routes for callers that sign with a key of their own."""
