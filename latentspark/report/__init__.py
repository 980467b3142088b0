"""The report page: its frame and style, escaping, and the figures that jobs share."""
