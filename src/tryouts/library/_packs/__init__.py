"""What the packs and the battery share: sound code, into which defects are put."""
