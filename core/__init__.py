"""Images, geometry, checks and plumbing that every other package shares."""
