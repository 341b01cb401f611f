"""An API for groups that share costs."""
