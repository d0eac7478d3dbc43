"""The messages of the API, as client/python/generate writes them."""
