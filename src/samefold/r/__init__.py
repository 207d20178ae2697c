"""The pinned R environment and its workers."""
