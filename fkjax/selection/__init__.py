"""Where to look: criteria, floating search, pools and kernel weights."""
