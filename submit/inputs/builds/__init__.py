"""Device IR from the commands of a build, which run only for what the user has named."""
