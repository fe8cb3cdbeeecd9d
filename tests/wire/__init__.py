"""Checks the requests that steerline makes against the types of the vendors' SDKs. See run.sh."""
