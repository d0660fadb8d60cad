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


def screenshot(digit, rng):
    """Of a canvas, with a strip of its window along some of its edges."""
    top, bottom, left, right = rng.integers(0, 5, 4).tolist()
    page = (255 * stroked(digit, 16, 340)).astype(np.uint8)
    return saved(np.pad(page, ((top, bottom), (left, right)), constant_values=240))


WAYS = {
    "screenshot": screenshot,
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


def signed(page, sign, rng):
    """A dark digit on white, with a point or a minus sign before it in the same pen."""
    grey = page if page.ndim == 2 else cv2.cvtColor(page, cv2.COLOR_RGB2GRAY)
    grey = np.pad(grey, ((0, 0), (len(grey), 0)), constant_values=255)
    solid = (grey < 128).astype(np.uint8)
    left, top, _, height = cv2.boundingRect(solid)
    pen = round(2 * cv2.distanceTransform(solid, cv2.DIST_L2, 3)[solid > 0].mean() + 1)
    end = left - int(height * rng.uniform(0.1, 0.35))
    if sign == ".":
        cv2.circle(
            grey, (end, top + int(height * rng.uniform(0.85, 1))), round(pen * rng.uniform(0.5, 1)), 0, -1
        )
    else:
        y = top + int(height * rng.uniform(0.4, 0.62))
        start = end - int(height * rng.uniform(0.25, 0.6))
        cv2.line(grey, (start, y + int(rng.integers(-2, 3))), (end, y), 0, pen, cv2.LINE_AA)
    return saved(grey)


def straight_to_the_edge(label, rng):
    """A 1 or a 7 drawn with a mouse, in strokes that run off the canvas."""
    page, pen = np.zeros((280, 280), np.float32), int(rng.integers(8, 24))
    x, lean = int(rng.integers(150, 230)), int(rng.integers(20, 90))
    if label == "1":
        points = [(x - 30, rng.choice([0, 0, 25])), (x - 30 - lean // 3, rng.choice([279, 279, 250]))]
    else:
        top = rng.choice([0, 8, 30])
        points = [(rng.choice([0, 40]), top), (rng.choice([x, 279]), top), (x - lean, 279)]
    return saved(painted(cv2.polylines(page, [np.int32(points)], False, 1, pen)))


def beside_a_margin(digit, rng):
    """A cell of a scanned register: a black margin, a column rule or both, and a small digit or none."""
    page = placed(cover(digit, int(rng.integers(36, 70))), (240, 160), rng.integers(20, 150), 70)
    page = painted(page, (40,) * 3, (rng.choice([200, 235, 255]),) * 3)
    kind, width = rng.integers(3), int(rng.integers(8, 55))
    if kind != 0:
        cv2.fillPoly(
            page, [np.int32([(0, 0), (width, 0), (width + rng.integers(-4, 5), 240), (0, 240)])], (8,) * 3
        )
    if kind != 1:
        x = int(rng.choice([62, 148]))
        cv2.line(page, (x, 0), (x + int(rng.integers(-3, 4)), 240), (30,) * 3, int(rng.integers(1, 5)))
    page = page[:, ::-1] if not digit.any() and rng.random() < 0.5 else page
    return saved(page + rng.normal(0, rng.choice([0, 3]), (240, 160, 1)), str(rng.choice(["PNG", "JPEG"])))
