"""What the commands share: parsing flags, reporting errors, and groups of flags."""
