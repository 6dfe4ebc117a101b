"""The follower: a daemon that audits each commit of a pod as it arrives, against a checkpoint of its own."""
