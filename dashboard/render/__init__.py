"""Pictures and clips of the pages' own charts, made without a screen. It needs the extra `render`."""
