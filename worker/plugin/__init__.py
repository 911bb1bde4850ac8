"""The plug-in that applies stored schedules inside clang, llc and lld, and its schedule files."""
