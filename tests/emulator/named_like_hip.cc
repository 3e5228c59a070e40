// An empty library, of which only the name matters.
