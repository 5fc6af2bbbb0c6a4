"""The building blocks of the scenarios. Everything here listens on loopback and is closed when its test ends."""
