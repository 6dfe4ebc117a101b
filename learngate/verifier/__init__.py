"""Running a verifier's own command on both versions."""
