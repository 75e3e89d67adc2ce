"""Run the command line with `python -m widesift`."""

from widesift.cli import main

if __name__ == "__main__":
    main()
