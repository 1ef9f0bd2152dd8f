"""Tables and queries. A function here takes a connection and never commits."""
