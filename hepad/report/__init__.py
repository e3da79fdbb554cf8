"""Results in; figures, pages and folders of files out. Users reach the figures through `hepad.plot`."""
