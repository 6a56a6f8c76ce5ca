"""One function for each table or figure of the paper. `registry` finds them."""
