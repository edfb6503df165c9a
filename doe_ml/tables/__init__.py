"""Tables: results from elsewhere on the way in, and exports on the way out."""
