"""`python -m lmkjax`."""

from lmkjax.cli import main

raise SystemExit(main())
