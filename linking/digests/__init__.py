"""The digests of sessions as the cache keeps them, and the periods that they are in."""
