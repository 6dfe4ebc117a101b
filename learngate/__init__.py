"""A promotion gate and tamper-evident ledger for AI agents that tune themselves."""
