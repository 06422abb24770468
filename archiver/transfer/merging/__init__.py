"""Takes another archive into this one, and on later runs only what is new in it."""
