"""Each API's bytes to and from `records`, for clients and servers alike."""
