"""Limits on input, set above what phones produce."""

MIB = 1 << 20

BODY_BYTES = 64 * MIB  # a 50-megapixel JPEG in base64 is about 35 MB
FILE_BYTES = 256 * MIB  # for files read from disk, where a TIFF may be uncompressed
PIXELS = 70_000_000  # a "64-megapixel" phone photo has 64.1 million
BATCH_IMAGES = 1000
HELD_BYTES = 3 * BODY_BYTES  # bodies that one worker holds at a time
STALL_SECONDS = 30  # a silent upload would otherwise keep its share of HELD_BYTES for ever
IDLE_SECONDS = 75  # longer than a proxy's usual 60 s, so that the proxy closes first
