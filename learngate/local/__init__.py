"""One machine: its home folder, its database and its daemons."""
