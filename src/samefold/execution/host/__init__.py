"""What runs inside a child Python process, and the plain data that it exchanges with its parent.

The child may be the user's own Python, from 3.9 on, with only pandas and pyarrow. So this package keeps to that
release's syntax, and imports nothing else of samefold's but `errors`.
"""
