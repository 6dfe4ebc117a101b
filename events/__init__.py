"""Event types, signing, the privacy screen, and their place in MongoDB."""
