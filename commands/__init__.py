"""One file for each command, and the flags that several of them share."""
