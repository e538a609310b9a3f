import sys

from rayvitals.cli.main import main

sys.exit(main())
