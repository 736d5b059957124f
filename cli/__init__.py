"""One module per command: parse options, call a job, print."""
