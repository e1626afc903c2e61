"""Load tasks from tables, folders and data sets; sample and verify them."""
