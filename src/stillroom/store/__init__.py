"""What is kept on disk: models, fingerprints, incidents."""
