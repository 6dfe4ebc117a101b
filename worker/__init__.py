"""The daemon that takes submissions from the inbox, through the gate, to the log."""
