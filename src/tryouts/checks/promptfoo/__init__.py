"""Grade a reply by the assertions of promptfoo, which mean here what they mean there."""
