"""The data sets, splits and preprocessing that the built-in runners share."""
