"""The notifier, which tells a team what has happened in a pod by posting to its webhooks."""
