import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import colormaps
from PIL import Image, ImageOps

from sonar_atr.core.errors import FileError
from sonar_atr.formats.images import encode_image, image_kind, image_size, read_image, write_image

RAMP = np.tile(np.arange(256, dtype=np.uint8), (24, 1))
NOISE = np.random.default_rng(0).integers(0, 256, (40, 60), dtype=np.uint8)
DEEP = NOISE.astype(np.uint16) * 15


def painted(grey, name):
    return colormaps[name](grey, bytes=True)[..., :3]


def sonar_like():
    rng = np.random.default_rng(0)
    scene = np.full((120, 160), 55.0)
    scene[40:60, 50:90], scene[60:90, 50:90] = 200, 8
    speckle = cv2.GaussianBlur(rng.gamma(3, 1 / 3, scene.shape), (0, 0), 0.7)
    return (scene * speckle).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("name", ["a.png", "b c.TIF", "épave.bmp", "a.webp"])
@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P"])
def test_grey_pictures_in_every_mode(tmp_path, name, mode):
    Image.fromarray(NOISE).convert(mode).save(tmp_path / name, lossless=True)
    assert np.array_equal(read_image(tmp_path / name), NOISE)
    assert image_size(tmp_path / name) == (60, 40)


@pytest.mark.parametrize("dtype", ["<u2", ">u2", "i2", "i4", "u4", "f2", "f4", ">f4", "f8"])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_deep_tiffs_keep_their_values(tmp_path, dtype, compression):
    pixels = (DEEP // 2).astype(dtype)
    tifffile.imwrite(tmp_path / "a.tif", pixels, compression=compression)
    image = read_image(tmp_path / "a.tif")
    assert np.array_equal(image, pixels)
    assert image.dtype.isnative
    assert image_size(tmp_path / "a.tif") == (60, 40)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_sixteen_bits_keep_their_low_byte(tmp_path, suffix, channels):
    path = tmp_path / f"a{suffix}"
    cv2.imwrite(str(path), np.dstack([DEEP, DEEP, DEEP, np.full_like(DEEP, 65535)][:channels]))
    assert np.array_equal(read_image(path), DEEP)


def test_transparent_pixels_hold_no_data(tmp_path):
    alpha = np.where(RAMP < 128, 255, 0).astype(np.uint8)
    Image.fromarray(np.dstack([RAMP, alpha])).save(tmp_path / "a.png")
    assert np.array_equal(read_image(tmp_path / "a.png"), np.where(RAMP < 128, RAMP, 0))
    Image.fromarray(RAMP).convert("P").save(tmp_path / "b.png", transparency=255)
    assert np.array_equal(read_image(tmp_path / "b.png"), np.where(RAMP < 255, RAMP, 0))


MAPS = ["copper", "afmhot", "hot", "bone", "viridis", "inferno", "magma", "plasma", "cividis"]
RAINBOWS = ["jet", "turbo", "rainbow"]


@pytest.mark.parametrize("name", MAPS + RAINBOWS)
def test_colour_maps_come_back_in_order(tmp_path, name):
    Image.fromarray(painted(RAMP, name)).save(tmp_path / "a.png")
    row = read_image(tmp_path / "a.png")[0].astype(int)
    assert np.corrcoef(row, range(256))[0, 1] > 0.98
    assert (np.maximum.accumulate(row) - row).max() <= 3


@pytest.mark.parametrize("name", MAPS + RAINBOWS)
def test_colour_maps_survive_jpeg(tmp_path, name):
    grey = sonar_like()
    Image.fromarray(painted(grey, name)).save(tmp_path / "a.jpg", quality=80)
    image = read_image(tmp_path / "a.jpg")
    assert np.corrcoef(image.ravel(), grey.ravel())[0, 1] > 0.9


def test_red_to_yellow_is_not_the_top_of_jet(tmp_path):
    Image.fromarray(painted(RAMP[:, 50:190], "hot")).save(tmp_path / "a.png")
    assert (np.diff(read_image(tmp_path / "a.png")[0].astype(int)) >= 0).all()


def test_a_jet_palette_with_a_black_margin(tmp_path):
    palette, indices = painted(RAMP, "jet")[0], np.maximum(RAMP, 1)
    palette[0] = indices[:16] = 0
    picture = Image.fromarray(indices)
    picture.putpalette(palette.tobytes())
    picture.save(tmp_path / "a.png")
    image = read_image(tmp_path / "a.png").astype(int)
    assert not image[:16].any()
    assert abs(image[16:] - RAMP[16:]).mean() < 3


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(tmp_path, suffix, orientation):
    smooth = (np.add.outer(np.arange(40) * 3, np.arange(60) * 2)).astype(np.uint8)
    picture = Image.fromarray(smooth)
    picture.getexif()[274] = orientation
    picture.save(tmp_path / f"a{suffix}", exif=picture.getexif())
    expected = np.array(ImageOps.exif_transpose(picture)).astype(int)
    assert abs(read_image(tmp_path / f"a{suffix}") - expected).max() < 6
    assert image_size(tmp_path / f"a{suffix}") == expected.shape[::-1]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_deep_tiffs_turn_as_shallow_ones_do(tmp_path, orientation):
    for dtype in ("u1", "u2"):
        tag = (274, "H", 1, orientation)
        tifffile.imwrite(tmp_path / f"{dtype}.tif", NOISE.astype(dtype), extratags=[tag])
    assert np.array_equal(read_image(tmp_path / "u1.tif"), read_image(tmp_path / "u2.tif"))


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.bmp", "a.webp"])
@pytest.mark.parametrize("share", [0, 0.005, 0.5, 0.9])
def test_truncated_files_are_errors(tmp_path, name, share):
    path = tmp_path / name
    Image.fromarray(NOISE).save(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(FileError, match=name):
        read_image(path)


@given(
    st.sampled_from(["png", "jpg", "tif", "tiff", "bmp", "webp"]),
    st.integers(0, 200),
    st.binary(min_size=1, max_size=4),
)
def test_damage_gives_an_image_or_a_clear_error(tmp_path, suffix, at, junk):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(DEEP if suffix == "tiff" else NOISE).save(path)
    content = path.read_bytes()
    path.write_bytes(content[:at] + junk + content[at + len(junk) :])
    try:
        image = read_image(path)
    except FileError:
        return
    assert image.ndim == 2


@pytest.mark.parametrize("side", [12_300, 100_000])
def test_huge_images_are_refused_by_their_header(tmp_path, side):
    content = encode_image(NOISE, "png")
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    (tmp_path / "a.png").write_bytes(
        content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]
    )
    with pytest.raises(FileError, match="at most 150 million pixels"):
        read_image(tmp_path / "a.png")


def test_content_tells_an_image_not_its_name(tmp_path):
    (tmp_path / "a.dat").write_bytes(encode_image(NOISE, "jpeg"))
    (tmp_path / "b.png").write_text("BM is how this note starts")
    assert (image_kind(tmp_path / "a.dat"), image_kind(tmp_path / "b.png")) == ("JPEG", None)


@pytest.mark.parametrize("image", [NOISE, DEEP, NOISE.astype(np.float32) - 20.5])
def test_written_images_read_back(tmp_path, image):
    assert np.array_equal(read_image(write_image(image, tmp_path, "a")), image)
