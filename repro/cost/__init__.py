"""What a study will cost. The cap on spending is kept by the API engines, in `engines/api/spending.py`."""
