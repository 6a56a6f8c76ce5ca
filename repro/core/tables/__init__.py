"""Tables as people save them: CSV, JSONL, either gzipped, or Parquet."""
