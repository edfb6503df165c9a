"""Options, then one library call, then rendering."""
