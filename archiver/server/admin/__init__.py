"""The controls of `serve --admin`: the only part of the server that changes anything."""
