"""The object family: boxes, polylines and image boxes, matched one to one."""
