"""The checks that find one short answer in a reply, with `extraction/`, and compare it by value."""
