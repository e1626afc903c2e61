"""The files of models, on disk or on the Hub: choosing, reading, downloading and quantising them."""
