"""What the scenarios are made of. Everything here listens on loopback and is closed when its test ends."""
