"""`python -m ga_plugins`."""

from ga_plugins.cli import main

if __name__ == "__main__":
    main()
