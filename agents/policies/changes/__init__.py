"""--track: whether a document has changed, how, and when the site has said that it is gone."""
