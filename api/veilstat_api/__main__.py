"""`python -m veilstat_api` is the `veilstat` command."""

from veilstat_api.cli import main

if __name__ == "__main__":
    main()
