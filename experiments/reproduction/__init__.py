"""The published figures, and the tables that set our runs beside them."""
