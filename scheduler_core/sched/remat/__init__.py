"""Rematerialisation: computing a cheap value again at its uses, in place of keeping it live."""
