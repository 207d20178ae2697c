"""All that samefold knows of each R package, in a folder of its own whose `__init__.py` holds its `REFERENCE`.

The files beside the folders hold what the packages have in common.
"""
