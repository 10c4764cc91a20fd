"""The model bundle, its migrations, and the shipped one."""
