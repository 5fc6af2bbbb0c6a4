"""The servers that a run starts on loopback, and how their use of the machine is read."""
