"""The database, on SQLite or PostgreSQL. The tables belong to the parts of the program that use them."""
