"""Tables from files, as people save them.

``paths`` finds the files, and ``formats`` opens each. For text, ``records`` hands the lines to
polars' tokeniser, ``layout`` finds the header, and ``blocks`` checks the rows against it. ``plain``
gives ordinary columns their types, and ``columns`` interprets the others. ``table`` does all that
for a whole table, and ``batches`` a block at a time for a fitted model.
"""
