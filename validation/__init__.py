"""Checks of Kaiki against independent references. They are run by hand, outside CI."""
