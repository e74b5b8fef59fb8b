"""The checks. Each is one module or package, `check` says what it may do, and `registry` lists them."""
