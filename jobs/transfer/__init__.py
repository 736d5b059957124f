"""`push` and `pull`: whole archives, between folders and S3."""
