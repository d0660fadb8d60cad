"""Limits on input, set above what phones produce."""

MIB = 1 << 20

BODY_BYTES = 64 * MIB  # a 50-megapixel JPEG in base64 is about 35 MB
FILE_BYTES = 256 * MIB  # for files read from disk, where a TIFF may be uncompressed
PIXELS = 70_000_000  # a "64-megapixel" phone photo has 64.1 million
SIDE = 65_535  # JPEG's own limit. Decoders pay for each row, however short
JPEG_SCANS = 64  # encoders write about 10
HEADER_PIECES = 20_000  # reads before the pixels start; a camera's file takes hundreds
FILE_PIECES = 1_000_000  # reads after that; a PNG with a chunk for each row takes at most 200,000
PAGES = 20  # of one TIFF in a request
FILE_PAGES = 2000  # of one file read from disk
PAGE_CHARACTERS = 3000  # a page's lines may have room for this many
BATCH_IMAGES = 1000
JSON_NUMBERS = 1_000_000  # pixels in one body: 1,000 of MNIST's digits, or one image of 570x570 in colour
GZIP_MEMBERS = 10_000  # bgzip makes 1,000 of the largest body

HEAD_BYTES = 64 << 10  # a request's line and headers
HELD_BYTES = 3 * BODY_BYTES  # bodies that one worker holds at a time
# An upload may fall this far behind this rate. A slower one would keep its share of HELD_BYTES for ever.
LEAST_BYTES_PER_SECOND = 500
GRACE_SECONDS = 30
IDLE_SECONDS = 75  # longer than a proxy's usual 60 s, so that the proxy closes first
