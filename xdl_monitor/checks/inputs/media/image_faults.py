"""Finds images that are blank, resized, badly lit or blurred, and ways to imitate or undo that."""

import io
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from PIL import Image, ImageFilter

from xdl_monitor.checks.inputs.media import pixels
from xdl_monitor.checks.inputs.media.faults import Excess, Fault
from xdl_monitor.checks.inputs.media.window import MIN_RISE, Window
from xdl_monitor.data.sample import Floats, Pixels
from xdl_monitor.modalities.image.traits import COMPRESSION, HEIGHT, WIDTH
from xdl_monitor.results.wording import percent

SIDE, ASPECT, FROZEN, COARSE = "side", "aspect", "frozen", "coarse"

_CAMERA = "Check the cameras' exposure and lighting, and any step that rescales the pixels' values."
_SOURCE = "Find the camera or the step that changed, and restore its settings."
_STEP_AT_QUALITY_50 = 57.6
_QUALITY_IF_UNKNOWN = 15
_MAX_DIMMED = 0.8
# An image without blocks has about 1, whatever the baseline had.
_MIN_BLOCKINESS = 1.05
_SIDE_TRIED = 48
_BLURS, _NOISES = (0.4, 0.6, 0.8, 1, 1.5, 2, 3, 5), (4, 8, 12, 18, 25, 35, 50)


def find_empty(window: Window) -> Iterator[Fault]:
    advice = "Check the cameras, and whatever stands in for an image that cannot be fetched."
    for name, title, predicate in (
        (pixels.BLANK, "Images have gone blank.", "are of one colour all over"),
        (FROZEN, "The same image keeps coming.", "are exact copies of many others"),
    ):
        if excess := window.more_with(name, least=MIN_RISE / 2):
            what = window.in_words(excess, predicate)
            yield Fault("empty_inputs", excess, title, what, advice, is_blank=True)


def find_grey(window: Window) -> Fault | None:
    if not (excess := window.more_with(pixels.GREY)):
        return None
    return Fault(
        "changed_colours",
        excess,
        "Images have lost their colour.",
        window.in_words(excess, "are in shades of grey"),
        "Look for a camera in night mode, or a step that converts images to greyscale.",
        imitate=_in_grey,
        spares_marked=True,
    )


def find_resized(window: Window, model_size: Sequence[int]) -> Iterator[Fault]:
    """Find files of a new shape or size. The model's own size shows how much detail that costs."""
    for name, side, title in (
        (ASPECT, 1, "Images have become wider."),
        (ASPECT, -1, "Images have become narrower."),
        (SIDE, -1, "Images have become smaller."),
        (SIDE, 1, "Images have become larger."),
    ):
        if not (excess := window.beyond(name, side, margin=1.08, drift=1)):
            continue
        width, height = (_typical(window, excess, n) for n in (WIDTH, HEIGHT))
        what = (
            f"About {percent(excess.share)} of the files have, and those are typically "
            f"{width:.0f}×{height:.0f} pixels, against {window.median(WIDTH):.0f}×"
            f"{window.median(HEIGHT):.0f} in {window.source}."
        )
        fault = partial(Fault, "changed_size", excess, title, what, _SOURCE)
        if name == ASPECT:
            stretch = _typical(window, excess, ASPECT) / window.median(ASPECT)
            yield fault(undo=partial(_cropped, stretch=stretch))
            continue
        # Detail beyond the model's own size never reached it.
        now, then = width * height, window.median(SIDE) ** 2
        if min(now, then) >= np.prod(model_size):
            yield fault(is_harmless=True)
        elif side < 0:
            yield fault(imitate=partial(_coarsened, size=(round(width), round(height))))
        else:
            usual = round(window.median(WIDTH)), round(window.median(HEIGHT))
            yield fault(undo=partial(_coarsened, size=usual))


def find_dim(window: Window) -> Iterator[Fault]:
    """Find images without highlights or shadows, which few scenes lack."""
    darker = _throughout(window, pixels.PEAK, -1, margin=1.1, drift=1.1, gap=1.35)
    paler = _throughout(window, pixels.DEPTH, -1, margin=1.05, drift=1.1, gap=1.25)
    dim = _MAX_DIMMED * window.median(pixels.LIGHT)
    if darker and not paler and _typical(window, darker, pixels.LIGHT) < dim:
        yield _relit(window, darker, "Images have become darker.")
    if excess := paler or _throughout(window, pixels.RANGE, -1, margin=1.05, drift=1.15, gap=1.5):
        yield _relit(window, excess, "Images look washed out.")


def find_shifted_light(window: Window) -> Iterator[Fault]:
    """Find images that are far darker or brighter on average than other scenes would be."""
    for name, word in ((pixels.LIGHT, "darker"), (pixels.SHADE, "brighter")):
        if excess := window.beyond(name, -1, margin=1.15, drift=1.4, gap=2):
            yield _relit(window, excess, f"Images have become {word}.")


def find_coarse_files(window: Window) -> Fault | None:
    if not (excess := window.more_with(COARSE)):
        return None
    quality = round(50 * _STEP_AT_QUALITY_50 / _typical(window, excess, COMPRESSION))
    what = window.in_words(excess, f"are JPEG files of a quality of about {quality}")
    return _compressed(excess, what, quality)


def find_blocks(window: Window) -> Fault | None:
    """Find JPEG's blocks in the pixels, whatever format the files now have."""
    excess = _throughout(window, pixels.BLOCKINESS, 1, margin=1.02, drift=1.03)
    if not excess or _typical(window, excess, pixels.BLOCKINESS) < _MIN_BLOCKINESS:
        return None
    what = (
        f"About {percent(excess.share)} of them show JPEG's blocks more than those in "
        f"{window.source}."
    )
    return _compressed(excess, what, _QUALITY_IF_UNKNOWN)


def find_blur_or_noise(window: Window, side: int) -> Iterator[Fault]:
    """Find images with far less (`side` −1) or far more (+1) fine detail."""
    if excess := _throughout(window, pixels.FINE_DETAIL, side, margin=1.03, drift=1.1):
        edit, amounts = (_blurred, _BLURS) if side < 0 else (_noisy, _NOISES)
        detail = _typical(window, excess, pixels.FINE_DETAIL)
        yield Fault(
            "lost_detail",
            excess,
            f"Images have become {'blurred' if side < 0 else 'noisy'}.",
            f"About {percent(excess.share)} of them have, and those have "
            f"{detail / window.median(pixels.FINE_DETAIL):.0%} of the fine detail of those in "
            f"{window.source}.",
            "Check the cameras' focus and lenses, and any step that resizes or filters images.",
            imitate=partial(_to_detail, edit=edit, amounts=amounts, detail=detail),
        )


def _throughout(
    window: Window, name: str, side: int, margin: float, drift: float, gap: float = 1
) -> Excess | None:
    """Find rows beyond the baseline's range, unless that is only a small mark coming or going."""
    excess = window.beyond(name, side, margin, drift, gap)
    twin = pixels.ELSEWHERE[name]
    return excess if excess and window.beyond(twin, side, margin, drift, gap) else None


def _typical(window: Window, excess: Excess, name: str) -> float:
    return float(np.median(window.rows.measure(name)[excess.rows]))


def _compressed(excess: Excess, what: str, quality: int) -> Fault:
    return Fault(
        "lost_detail",
        excess,
        "Images are heavily compressed.",
        what,
        "Find the step that saves them at low quality.",
        imitate=partial(_as_jpeg, quality=quality),
    )


def _relit(window: Window, excess: Excess, title: str) -> Fault:
    """Describe a change of light, by what it did to shadows, mean and highlights."""

    def levels(values: Sequence[float]) -> Floats:
        depth, light, peak = np.subtract(values, pixels.FLOOR)
        return np.asarray(np.array([1 - depth, light, peak]) * 255)

    names = pixels.DEPTH, pixels.LIGHT, pixels.PEAK
    now = levels([_typical(window, excess, name) for name in names])
    then = levels([window.median(name) for name in names])
    return Fault(
        "changed_light",
        excess,
        title,
        f"In about {percent(excess.share)} of them, the pixels typically run from {now[0]:.0f} to "
        f"{now[2]:.0f} with a mean of {now[1]:.0f}, against {then[0]:.0f} to {then[2]:.0f} and "
        f"{then[1]:.0f} in {window.source}.",
        _CAMERA,
        imitate=partial(_mapped, start=then, end=now),
        undo=partial(_mapped, start=now, end=then),
    )


def _mapped(image: Pixels, start: Floats, end: Floats) -> Pixels:
    """Move three levels of light from `start` to `end`, and those between in proportion."""
    table = np.interp(np.arange(256), start, end).round().astype(np.uint8)
    return np.asarray(table[image])


def _to_detail(
    image: Pixels, edit: Callable[[Pixels, float], Pixels], amounts: Sequence[float], detail: float
) -> Pixels:
    """Apply as much of the edit as leaves the image with about this much fine detail."""
    top, left = (max(0, side - _SIDE_TRIED) // 2 for side in image.shape[:2])
    middle = image[top : top + _SIDE_TRIED, left : left + _SIDE_TRIED]
    found = pixels.measure_pixels(np.stack([edit(middle, amount) for amount in amounts]))
    return edit(image, amounts[int(np.abs(found[pixels.FINE_DETAIL] - detail).argmin())])


def _blurred(image: Pixels, radius: float) -> Pixels:
    return _as_pixels(_as_image(image).filter(ImageFilter.GaussianBlur(radius)), image)


def _noisy(image: Pixels, spread: float) -> Pixels:
    noise = np.random.default_rng(int(image.sum())).standard_normal(image.shape, np.float32)
    return np.asarray((image + spread * noise).clip(0, 255), np.uint8)


def _in_grey(image: Pixels) -> Pixels:
    original = _as_image(image)
    return _as_pixels(original.convert("L").convert(original.mode), image)


def _as_jpeg(image: Pixels, quality: int) -> Pixels:
    original, file = _as_image(image), io.BytesIO()
    original.convert("RGB").save(file, "JPEG", quality=quality)
    return _as_pixels(Image.open(file).convert(original.mode), image)


def _coarsened(image: Pixels, size: tuple[int, int]) -> Pixels:
    original, method = _as_image(image), Image.Resampling.BILINEAR
    return _as_pixels(original.resize(size, method).resize(original.size, method), image)


def _cropped(image: Pixels, stretch: float) -> Pixels:
    """Show the middle of the image, in the shape that images used to have."""
    original = _as_image(image)
    spare = (1 - np.minimum(1, [1 / stretch, stretch])) * original.size / 2
    box = (spare[0], spare[1], original.width - spare[0], original.height - spare[1])
    return _as_pixels(original.resize(original.size, Image.Resampling.BILINEAR, box), image)


def _as_image(image: Pixels) -> Image.Image:
    return Image.fromarray(image[..., 0] if image.shape[-1] == 1 else image)


def _as_pixels(image: Image.Image, like: Pixels) -> Pixels:
    return np.asarray(image).reshape(like.shape)
