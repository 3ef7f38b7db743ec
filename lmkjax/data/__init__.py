"""From files to records, crops and batches, on the host."""
