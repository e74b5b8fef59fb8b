"""One module for each page. Its `ROUTES` are made with `routing.page` and `routing.action`."""
