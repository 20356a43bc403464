"""`models eval`: scores under a named protocol, and the tables and pages that state them."""
