"""`archive --from-git`: sessions that lie in a git repository, ours and Entire's."""
