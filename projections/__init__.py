"""Everything that is derived from the log: the views and their queries, replay, export and the audit."""
