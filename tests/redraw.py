"""The ways that people put a digit in a picture, each made from a 28x28 MNIST digit."""

import io

import cv2
import numpy as np
from PIL import Image, ImageOps

WHITE, BLACK, BIRO, PAPER = (255, 255, 255), (0, 0, 0), (30, 40, 130), (232, 226, 212)


def saved(image, format="PNG", **options):
    if isinstance(image, np.ndarray):
        image = Image.fromarray(image.clip(0, 255).astype(np.uint8) if image.dtype.kind == "f" else image)
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def cover(digit, side=280):
    """How much of each pixel the ink covers, 0 to 1, with crisp edges at any size."""
    large = cv2.resize(
        digit.astype(np.float32) / max(1, digit.max()), (side, side), interpolation=cv2.INTER_CUBIC
    )
    return ((large - 0.4) * side / 40 + 0.5).clip(0, 1)


def stroked(digit, width, side=280):
    """The same path drawn with a pen `width` pixels wide."""
    solid = np.pad(cover(digit, 112) > 0.5, 1)
    ring = [(-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)]
    for step in range(24):  # Zhang and Suen's thinning
        near = [np.roll(solid, (-down, -across), (0, 1)) for down, across in ring]
        count, changes = sum(n.astype(int) for n in near), sum(~near[i - 1] & near[i] for i in range(8))
        a, b, c, d = (near[(i + 4 * (step % 2)) % 8] for i in (0, 2, 4, 6))
        solid &= ~((count >= 3) & (count <= 6) & (changes == 1) & ~(a & b & c) & ~(b & c & d))
    page = np.zeros((side, side), np.uint8)
    for y, x in np.argwhere(solid):
        for down, across in ring[:4]:
            if solid[y + down, x + across]:
                ends = [
                    (int(i * side / 114), int(j * side / 114)) for i, j in ((x, y), (x + across, y + down))
                ]
                cv2.line(page, *ends, 255, width)
    return page / np.float32(255)


def painted(ink, colour=BLACK, ground=WHITE):
    return ink[..., None] * np.float32(colour) + (1 - ink[..., None]) * np.float32(ground)


def placed(ink, shape, top, left):
    page = np.zeros(shape, np.float32)
    page[top : top + ink.shape[0], left : left + ink.shape[1]] = ink
    return page


def pen_on_page(digit, rng):
    return placed(
        stroked(digit, int(rng.integers(5, 12))), (480, 640), rng.integers(40, 160), rng.integers(60, 300)
    )


def photographed(page, rng):
    y, x = np.mgrid[-1 : 1 : page.shape[0] * 1j, -1 : 1 : page.shape[1] * 1j].astype(np.float32)
    light = 0.9 + rng.uniform(-0.1, 0.1) * x + rng.uniform(-0.1, 0.1) * y - 0.06 * (x * x + y * y)
    grain = 4 * rng.standard_normal((*page.shape[:2], 1), np.float32)
    return saved(cv2.GaussianBlur(page, (0, 0), 1) * light[..., None] + grain, "JPEG", quality=80)


def any_colours(digit, rng):
    while True:
        colour, ground = rng.integers(0, 256, (2, 3))
        if abs(colour - ground).max() > 80:
            return saved(painted(cover(digit), colour, ground))


def transparent(colour):
    return lambda digit, rng: saved(
        np.dstack([painted(np.ceil(cover(digit)), colour, BLACK), 255 * cover(digit)])
    )


def palette_with_key(digit, rng):
    image = Image.fromarray((cover(digit) > 0.5).astype(np.uint8))
    image.putpalette([0, 0, 0, 0, 0, 0])  # both black: only tRNS tells them apart
    return saved(image, transparency=0)


def exif(orientation):
    def draw(digit, rng):
        tags = Image.Exif()
        tags[0x0112] = {6: 8, 8: 6}.get(orientation, orientation)  # the inverse turn
        turned = ImageOps.exif_transpose(Image.open(io.BytesIO(saved(painted(cover(digit)), exif=tags))))
        tags[0x0112] = orientation
        return saved(turned, "JPEG", exif=tags)

    return draw


def shadow(digit, rng, band=False, depth=None):
    angle = rng.uniform(0, 2 * np.pi)
    y, x = np.mgrid[-240:240, -320:320]
    across = x * np.cos(angle) + y * np.sin(angle) - rng.uniform(-60, 60)
    if band or rng.random() < 0.3:  # an arm or a phone: a band
        across = rng.uniform(60, 120) - abs(across)
    shade = 1 - (depth or rng.uniform(0.3, 0.6)) * (0.5 + across / rng.uniform(4, 60)).clip(0, 1)
    return photographed(
        painted(pen_on_page(digit, rng), BIRO, PAPER) * shade[..., None].astype(np.float32), rng
    )


def ruled_paper(rng, squared):
    page = np.full((900, 900, 3), PAPER, np.uint8)
    step, width = int(rng.integers(30, 110)), int(rng.integers(1, 4))
    colour = [(150, 180, 220), (170, 170, 170), (110, 110, 120)][rng.integers(3)]
    for at in range(rng.integers(step), 900, step):
        cv2.line(page, (0, at), (900, at), colour, width)
        if squared:
            cv2.line(page, (at, 0), (at, 900), colour, width)
    cv2.line(page, (200, 0), (200, 900), (220, 110, 110), width)
    corners = np.float32([[0, 0], [640, 0], [640, 480], [0, 480]])
    seen = corners + np.float32([130, 210]) + rng.uniform(-25, 25, (4, 2)).astype(np.float32)
    return cv2.warpPerspective(page, cv2.getPerspectiveTransform(seen, corners), (640, 480))


def ruled(squared, colour=BIRO):
    return lambda digit, rng: photographed(
        painted(pen_on_page(digit, rng), colour, ruled_paper(rng, squared)), rng
    )


def specks(digit, rng):
    ink = cover(digit)
    for x, y in rng.integers(0, 280, (25, 2)).tolist():
        cv2.circle(ink, (x, y), int(rng.integers(1, 4)), 1, -1)
    return saved(painted(ink))


def edge_marks(digit, rng):
    ink = placed(stroked(digit, 10), (360, 360), 40, 40)
    ink[:, : rng.integers(2, 14)] = ink[-rng.integers(2, 8) :, rng.integers(100) :] = 1
    cv2.circle(ink, (360, int(rng.integers(360))), 25, 1, -1)
    cv2.line(ink, (int(rng.integers(360)), 0), (int(rng.integers(100, 260)), 20), 1, 6)
    return saved(painted(ink))


def boxed(inset):
    def draw(digit, rng):
        ink = placed(stroked(digit, 12), (360, 360), 40, 40)
        return saved(painted(cv2.rectangle(ink, (inset, inset), (359 - inset, 359 - inset), 1, 4)))

    return draw


def on_a_table(digit, rng):
    sheet = painted(pen_on_page(digit, rng), BIRO, PAPER)
    move = cv2.getRotationMatrix2D((320, 240), rng.uniform(-8, 8), rng.uniform(0.6, 0.85))
    wood = cv2.resize(rng.uniform(0.6, 1.2, (60, 6)).astype(np.float32), (640, 480))[..., None] * np.float32(
        [110, 70, 40]
    )
    return photographed(cv2.warpAffine(sheet, move, (640, 480), wood, borderMode=cv2.BORDER_TRANSPARENT), rng)


def chalk(digit, rng):
    crumbs = cv2.resize(rng.random((160, 214), np.float32), (640, 480))
    return photographed(
        painted(pen_on_page(digit, rng) * (2 * crumbs - 0.2).clip(0, 1), WHITE, (40, 70, 55)), rng
    )


def cropped_tight(digit, rng):
    ink = cover(digit)
    left, top, width, height = cv2.boundingRect((ink > 0.5).astype(np.uint8))
    return saved(painted(ink[top : top + height, max(0, left - 6) : left + width + 6]))


def underlined(digit, rng):
    return saved(
        painted(cv2.line(placed(stroked(digit, 10), (360, 400), 0, 60), (50, 295), (350, 300), 1, 8))
    )


def side_by_side(digits, rng, touching=False):
    inks = [stroked(digit, 14) for digit in digits]
    gap = np.zeros((280, 0 if touching else rng.integers(8, 60)), np.float32)
    row = np.hstack([part for ink in inks for part in (ink[:, ink.any(axis=0)][:, 3 * touching :], gap)])
    return saved(painted(np.pad(row, 40)))


WAYS = {
    "light on dark": lambda digit, rng: saved(255 * cover(digit)),
    "dark on light": lambda digit, rng: saved(painted(cover(digit))),
    "any colours": any_colours,
    "black on transparent": transparent(BLACK),
    "white on transparent": transparent(WHITE),
    "palette with tRNS": palette_with_key,
    "16-bit": lambda digit, rng: saved((60000 - 50000 * cover(digit)).astype(np.uint16)),
    "CMYK": lambda digit, rng: saved(Image.open(io.BytesIO(any_colours(digit, rng))).convert("CMYK"), "JPEG"),
    **{f"EXIF {orientation}": exif(orientation) for orientation in range(1, 9)},
    "broken EXIF": lambda digit, rng: saved(
        painted(cover(digit)), "JPEG", exif=b"Exif\0\0MM\0*" + rng.bytes(40)
    ),
    "corner of a large page": lambda digit, rng: saved(
        255 - 255 * placed(cover(digit, 70), (2000, 1500), 20, 30)
    ),
    "corner of a large photo": lambda digit, rng: photographed(
        painted(placed(cover(digit, 90), (1200, 1600), 1050, 1450), BIRO, PAPER), rng
    ),
    "hairline": lambda digit, rng: saved(255 - 255 * stroked(digit, 1, 800)),
    "marker": lambda digit, rng: saved(painted(stroked(digit, 30))),
    "faint pencil": lambda digit, rng: photographed(
        painted(pen_on_page(digit, rng), (185, 182, 178), PAPER), rng
    ),
    "shadow": shadow,
    "lined paper": ruled(False),
    "squared paper": ruled(True),
    "pencil on squared paper": ruled(True, (90, 90, 90)),
    "specks": specks,
    "marks at the edges": edge_marks,
    "framed": boxed(0),
    "in a box": boxed(20),
    "underlined": underlined,
    "on a table": on_a_table,
    "chalk": chalk,
    "cropped tight": cropped_tight,
}
