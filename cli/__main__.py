"""`python -m hindlog.cli`."""

from hindlog.cli.main import main

main()
