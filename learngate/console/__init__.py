"""The console and the report: pages for a person."""
