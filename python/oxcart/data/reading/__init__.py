"""Tables from CSV, TSV, gzip and Parquet files, as people save them.

``layout`` finds the header, ``blocks`` cuts the rest into cells, and ``columns`` gives the cells a
type. ``table`` does that for a whole file, and ``batches`` a piece at a time for a fitted model.
"""
