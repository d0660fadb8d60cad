"""From images to outcomes: the pipeline, and what feeds it in a server. Nothing here knows HTTP."""
