"""Eight sites that scripts build, made with real tools, for `render` and `replay`."""
